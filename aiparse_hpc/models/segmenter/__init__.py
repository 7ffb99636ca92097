"""Sentences, tokens and words from raw text, learnt from a treebank. Start at predictor.py."""
