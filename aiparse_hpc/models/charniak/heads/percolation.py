"""Applying a table of head rules (see `head_rules`)."""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit


@inner
def head_child(preference: np.ndarray, parent: int, children: np.ndarray) -> int:
    """The position of the head among the labels `children`."""
    head = 0
    for position in range(1, len(children)):
        rank = preference[parent, children[position]]
        if rank < preference[parent, children[head]] + rank % 2:
            head = position
    return head


@inner
def list_children(stops: np.ndarray, node: int, children: np.ndarray) -> int:
    count, child = 0, node + 1
    while child < stops[node]:
        children[count] = child
        count, child = count + 1, stops[child]
    return count


@jit
def head_leaves(preference: np.ndarray, labels: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The leaf that heads each node of a Treebank."""
    leaves, children = np.empty(len(labels), np.int64), np.empty(len(labels), np.int64)
    child_labels = np.empty(len(labels), np.int32)
    for node in range(len(labels) - 1, -1, -1):
        count = list_children(stops, node, children)
        for position in range(count):
            child_labels[position] = labels[children[position]]
        head = head_child(preference, labels[node], child_labels[:count])
        leaves[node] = leaves[children[head]] if count else node
    return leaves
