"""Dependency parsing as sequence labelling, as a head on an encoder. Start with `head`."""
