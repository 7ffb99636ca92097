"""Scores of predictions against gold annotation, a module for each kind.

Start with `attachment`.
"""
