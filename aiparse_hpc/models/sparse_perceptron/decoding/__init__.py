"""Scoring the parts of trees, and finding the best tree. Start with `parts`."""
