"""Sentences, tokens and words from raw text. Start at stage.py."""
