"""Dependency trees as one label per word, and back."""
