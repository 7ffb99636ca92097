"""Ranks, and the ways of combining their work that give one result on any number of them."""
