"""Dividing work among ranks, and adding the results exactly."""

import numpy as np

# One unit of a fixed-point sum is 2**-22. An int64 then holds totals up to 2e12.
FIXED_ONE = float(1 << 22)


def even_bounds(items: int, parts: int) -> np.ndarray:
    """Part p takes items `bounds[p]` up to `bounds[p + 1]`."""
    return np.arange(parts + 1) * items // parts


def balanced_bounds(costs: np.ndarray, parts: int) -> np.ndarray:
    """Like `even_bounds`, but the parts have nearly equal cost. Some may be empty."""
    ends = np.cumsum(costs, dtype=np.float64)
    targets = np.arange(1, parts) * (ends[-1] if len(ends) else 0) / parts
    return np.concatenate([[0], np.searchsorted(ends - costs / 2, targets), [len(costs)]])


def count_teams(jobs: int, ranks: int) -> int:
    """How many teams finish equal jobs soonest, when the ranks of a team share each job."""

    def duration(teams: int) -> float:
        members = ranks // teams
        return -(-jobs // teams) / members * (1.0 if teams == ranks else 1.2)  # Sharing has a cost.

    return min(range(min(jobs, ranks), 0, -1), key=duration)
