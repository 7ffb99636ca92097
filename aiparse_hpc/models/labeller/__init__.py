"""Relation labels for the parsers that find heads alone. Start with `stage`."""
