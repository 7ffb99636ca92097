"""Finding heads with the table `preference[parent, child]`, which `rules` makes and explains."""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit


@inner
def head_child(preference: np.ndarray, parent: int, children: np.ndarray) -> int:
    """Return the position of the head among the labels `children`."""
    head = 0
    for position in range(1, len(children)):
        rank = preference[parent, children[position]]
        # An odd rank also wins a tie, so that the rightmost such child is the head.
        if rank < preference[parent, children[head]] + rank % 2:
            head = position
    return head


@inner
def list_children(
    labels: np.ndarray, stops: np.ndarray, node: int, children: np.ndarray, child_labels: np.ndarray
) -> int:
    """Write a node's children and their labels to the last two arrays, and return their number."""
    count, child = 0, node + 1
    while child < stops[node]:
        children[count], child_labels[count] = child, labels[child]
        count, child = count + 1, stops[child]
    return count


@jit
def head_leaves(preference: np.ndarray, labels: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the leaf that heads each node of a Treebank."""
    leaves, children = np.empty(len(labels), np.int64), np.empty(len(labels), np.int64)
    child_labels = np.empty(len(labels), np.int32)
    for node in range(len(labels) - 1, -1, -1):
        count = list_children(labels, stops, node, children, child_labels)
        head = head_child(preference, labels[node], child_labels[:count])
        leaves[node] = leaves[children[head]] if count else node
    return leaves
