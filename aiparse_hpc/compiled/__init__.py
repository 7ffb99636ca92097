"""Numba kernels: how they are compiled and cached, and the vector operations they use."""
