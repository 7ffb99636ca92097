"""Algorithms that take scores and give the best structure, or marginals. Start with `chain`."""
