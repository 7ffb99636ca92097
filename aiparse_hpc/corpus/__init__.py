"""A corpus in memory, and the reading of one. Start with `corpus`, then `reading`."""
