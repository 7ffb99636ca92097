"""The sequence-labelling parser's network and training. The only package that imports PyTorch."""
