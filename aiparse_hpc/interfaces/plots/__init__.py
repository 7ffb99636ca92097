"""The drawings that several models share. Start with `drawing`."""
