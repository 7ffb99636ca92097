"""Scoring arcs against hypothesis vectors, a tile at a time. Start with `scoring`."""
