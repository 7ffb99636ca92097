"""The tag inducers, any of which can start another. Start with `recipe`."""
