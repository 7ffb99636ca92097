"""Parsing, from a coarse chart to the best trees. Start with `sentence`."""
