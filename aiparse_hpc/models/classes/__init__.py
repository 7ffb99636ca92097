"""Word classes as features for the tagger and the sparse parser. Start with `part`."""
