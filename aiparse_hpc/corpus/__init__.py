"""Corpora as flat arrays, and one module per file format."""
