"""Dependency parsers, with the decoders, the labeller and the scores that they share."""
