"""Word vectors: their files, look-up and computation. Start with `word_vectors`."""
