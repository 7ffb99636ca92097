"""The parser of ai-parse: a kernel perceptron over arc vectors.

Start with `recipe`, then `stage`, which trains in the `dual` or in the `primal`. `arcs` says what
an arc's vector is, and `tiles` scores such vectors through a kernel function. `projection`
keeps a budget, `earlier` goes on from a stored model, and `contextual` runs a pretrained encoder.
"""
