"""Independent starts of one model, spread over the ranks. The lowest loss wins."""

from abc import ABC, abstractmethod

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays, Record, Scores
from aiparse_hpc.models.induction.inducer import Inducer, InductionTask, has_converged
from aiparse_hpc.models.induction.settings import RestartSettings
from aiparse_hpc.parallel.sharding import count_teams
from aiparse_hpc.parallel.world import World


class Restart(ABC):
    """One start, on one rank of its team. Arrays are returned on the team's root."""

    @abstractmethod
    def advance(self, iteration: int) -> tuple[float, int]:
        """One iteration, counted from 0. Returns its objective and its passes over the data."""

    @abstractmethod
    def loss(self) -> float:
        """The objective of the present parameters."""

    @abstractmethod
    def model(self) -> Arrays:
        """The arrays of the model, with `labels`."""

    @abstractmethod
    def state(self) -> Arrays:
        """All that `restore` needs."""

    @abstractmethod
    def restore(self, state: Arrays) -> None:
        """Only the team's root is given the arrays."""


class Restarts(Inducer):
    """Restart r belongs to team r % teams, whose root is the world's rank of that number.

    A subclass fills `restarts` with a Restart for each of `numbers`.
    """

    # Whether the ranks of a team can share one restart. If not, spare ranks wait.
    divisible = True

    def __init__(self, world: World, task: InductionTask, settings: RestartSettings) -> None:
        super().__init__(world, task)
        self._limits = settings
        self._teams = count_teams(settings.restarts, world.size) if self.divisible else world.size
        self.team = world.split(self._teams)
        self.numbers = range(world.rank % self._teams, settings.restarts, self._teams)
        self.restarts: dict[int, Restart] = {}
        self._curves: list[list[float]] = [[] for _ in range(settings.restarts)]

    @property
    def _iterations(self) -> int:
        return max(map(len, self._curves))

    def _active(self) -> list[int]:
        tolerance = self._limits.tolerance
        return [r for r, curve in enumerate(self._curves) if not has_converged(curve, tolerance)]

    @property
    def finished(self) -> bool:
        return self._iterations >= self._limits.iterations or not self._active()

    @property
    def progress(self) -> float:
        return self._iterations / self._limits.iterations

    def improve(self) -> Record:
        active, iteration = self._active(), self._iterations
        mine = {r: self.restarts[r].advance(iteration) for r in active if r in self.restarts}
        objectives, evaluations = self._pool(mine).T
        for number in active:
            self._curves[number].append(float(objectives[number]))
        return Record(
            objective=min(c[-1] for c in self._curves), evaluations=int(evaluations.sum())
        )

    def _pool(self, mine: dict[int, tuple[float, int]]) -> np.ndarray:
        """Every restart's figures on every rank. Each has one source, so its bits can be summed."""
        figures = np.zeros((self._limits.restarts, 2))
        if self.team.is_root and mine:
            figures[list(mine)] = list(mine.values())
        return self.world.sum(figures.view(np.int64)).view(np.float64)

    def _gather(self, mine: Arrays) -> Arrays:
        parts = self.world.gather(mine if self.team.is_root else {})
        return {name: array for part in parts for name, array in part.items()}

    def parameters(self) -> Arrays:
        losses = self._pool({r: (restart.loss(), 0) for r, restart in self.restarts.items()})[:, 0]
        winner = self.restarts.get(int(np.argmin(losses)))
        # A restart that has converged keeps its last value.
        curves = [curve + curve[-1:] * (self._iterations - len(curve)) for curve in self._curves]
        summary = {"restart_losses": losses, "restart_curves": np.array(curves)}
        return self._gather(winner.model() if winner else {}) | summary

    def scores(self) -> Scores:
        model = self.model()
        return {"loss": float(model["restart_losses"].min())} if model else {}

    def state(self) -> Arrays:
        mine = {
            f"{number}/{name}": array
            for number, restart in self.restarts.items()
            for name, array in restart.state().items()
        }
        return self._gather(mine) | {"iterations": np.array([len(c) for c in self._curves])}

    def restore(self, model: Arrays, state: Arrays) -> None:
        parts: list[dict[int, Arrays]] = [{} for _ in range(self.world.size)]
        if self.world.is_root:
            curves = zip(model["restart_curves"].tolist(), state["iterations"], strict=True)
            self._curves = [curve[:length] for curve, length in curves]
            for key in state.keys() - {"iterations"}:
                prefix, _, name = key.partition("/")
                parts[int(prefix) % self._teams].setdefault(int(prefix), {})[name] = state[key]
        self._curves = self.world.broadcast(self._curves)
        saved = self.world.scatter(parts)
        for number, restart in self.restarts.items():
            restart.restore(saved.get(number, {}))
