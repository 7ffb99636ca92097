"""Dependency trees as one label a word, and back (Strzyz, Vilares and Gómez-Rodríguez 2019).

A label is a link, which locates the word's head, and a relation. Start with `encoders`, which turns
trees into links. `links` turns them back, and `decoding` makes a tree of any labels at all.
"""
