"""What models see of words: spelling, vocabularies and feature templates. Start with `notation`.

Taggers apply templates to each token's neighbours, in `attributes`. Parsers apply them to the
parts of a tree: `templates` compiles them, `atoms`, `context` and `pairs` hold what they can name,
and `keys` hashes them.
"""
