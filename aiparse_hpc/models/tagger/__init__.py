"""A supervised tagger, alone or in front of a parser. Start with `recipe`."""
