"""Beyond the best dependency tree: marginals, runners-up, and trees around given arcs.

All take `scores[head, child]` for one sentence, with the root at 0 and minus infinity for an arc
that is ruled out. They ignore column 0 and the diagonal. Start with `marginals`.
"""
