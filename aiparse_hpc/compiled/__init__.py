"""How kernels are compiled and cached, and the vector operations that they can use.

Start with `jit`, which has the decorators, and then `simd`. Only `numba_internals` touches the
parts of Numba that may change from one version to the next.
"""
