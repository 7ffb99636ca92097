"""The parser of ai-parse: a kernel perceptron over arc vectors.

Start with `recipe`, then `stage`, which trains in the `dual` or in the `primal`. `arcs` says what
an arc's vector is, and `tiles` scores such vectors through a kernel function.
"""
