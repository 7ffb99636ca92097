"""Scoring arcs against hypothesis vectors, a tile at a time.

Start with `scoring`, which shares out the work. `factored` has the equation for the usual case,
and `power_sums` that for a kernel over a transform.
"""
