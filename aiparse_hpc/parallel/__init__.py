"""Ranks, and ways to combine their work that give one result on any number. Start with `world`."""
