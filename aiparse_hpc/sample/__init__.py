"""A small synthetic corpus, and the files that `aiparse init` writes out."""
