"""Dependency trees as one label a word, and back. Start with `names`."""
