"""The constituency parser and language model of Charniak (2000, 2001). Start with `recipe`."""
