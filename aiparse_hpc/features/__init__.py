"""Spelling, feature templates and their hashing. Start with `templates`."""
