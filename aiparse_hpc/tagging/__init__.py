"""Tag induction and tagging."""
