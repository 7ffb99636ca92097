"""A supervised tagger and lemmatiser, alone or in front of a parser.

Start with `decoding`, which says how a sentence is tagged. `predictor` prepares text for it from
the `lexicon`, the `tagset` and the `templates`; `lessons` and `stage` train it.
"""
