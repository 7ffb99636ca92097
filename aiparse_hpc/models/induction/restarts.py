"""Independent starts of one model, spread over the ranks. The lowest loss wins."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, TypeVar

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays, Record, Scores
from aiparse_hpc.models.induction.inducer import Inducer, InductionTask, has_converged
from aiparse_hpc.models.induction.settings import RestartSettings
from aiparse_hpc.parallel.sharding import count_teams
from aiparse_hpc.parallel.world import World

# Each team needs the whole text, so all ranks share every restart of a text longer than this.
MOST_TEAM_TOKENS = 1 << 24
_OWN_STATE = ("iterations", "evaluations")


class Restart(ABC):
    """One start, on one rank of its team. Arrays are returned on the team's root."""

    @abstractmethod
    def advance(self, iteration: int) -> tuple[float, int]:
        """One iteration, counted from 0. Returns its objective and its passes over the data.

        It may call the stage's `breathe` wherever `state` would resume the iteration, or repeat it.
        """

    @property
    def share_done(self) -> float:
        """How much of the iteration in progress `state` holds."""
        return 0.0

    @abstractmethod
    def loss(self) -> float:
        """The objective of the present parameters."""

    @abstractmethod
    def model(self) -> Arrays:
        """The arrays of the model."""

    @abstractmethod
    def state(self) -> Arrays:
        """All that `restore` needs."""

    @abstractmethod
    def restore(self, state: Arrays) -> None:
        """Only the team's root is given the arrays."""


R = TypeVar("R", bound=Restart)


class Restarts(Inducer, Generic[R]):
    """Restart r belongs to team r % teams, whose root is the world's rank of that number.

    A subclass fills `restarts` with a Restart for each of `numbers`. `text` is this rank's share
    among its team.
    """

    # Whether the ranks of a team can share one restart. If not, spare ranks wait.
    divisible = True
    # If not, `text` stays this rank's share among all, so that no rank holds the whole text.
    reads_text = True

    def __init__(self, world: World, task: InductionTask, settings: RestartSettings) -> None:
        super().__init__(world, task)
        self._limits, self._teams = settings, world.size
        if self.divisible:
            fits = task.text.tokens <= MOST_TEAM_TOKENS
            self._teams = count_teams(settings.restarts, world.size) if fits else 1
        self.team = world.split(self._teams)
        is_reshared = self._teams > 1 and self.reads_text
        self.text = task.text.whole(world).part(self.team) if is_reshared else task.text
        self.numbers = range(world.rank % self._teams, settings.restarts, self._teams)
        self.restarts: dict[int, R] = {}
        self._curves: list[list[float]] = [[] for _ in range(settings.restarts)]
        # What this team's restarts have returned since the teams last met.
        self._news: dict[int, tuple[float, int]] = {}
        # For the iteration in progress: the evaluations of the restarts that have finished it, and
        # how far the others have come, added up.
        self._evaluations, self._shares_done = 0, 0.0
        self._final_losses: np.ndarray | None = None

    def start_for_team(self) -> Arrays:
        """The task's start, on the root of each team."""
        start = self.task.start if self._teams == 1 else self.world.broadcast(self.task.start)
        return start if self.team.is_root else {}

    @property
    def _iterations(self) -> int:
        """Those that every restart has finished, unless it has converged."""
        return max(map(len, self._curves)) - (self._evaluations > 0)

    def _active(self) -> list[int]:
        tolerance = self._limits.tolerance
        return [r for r, curve in enumerate(self._curves) if not has_converged(curve, tolerance)]

    @property
    def finished(self) -> bool:
        return self._iterations >= self._limits.iterations or not self._active()

    @property
    def progress(self) -> float:
        iterations = self._iterations
        ahead = sum(len(curve) > iterations for curve in self._curves) + self._shares_done
        return (iterations + ahead / len(self._curves)) / self._limits.iterations

    def improve(self) -> Record:
        iteration = self._iterations
        for number in self._active():
            if number in self.restarts and len(self._curves[number]) == iteration:
                self._news[number] = self.restarts[number].advance(iteration)
        self._wait_for_teams()
        evaluations, self._evaluations = self._evaluations, 0
        return Record(objective=min(c[-1] for c in self._curves), evaluations=evaluations)

    def breathe(self) -> None:
        self._meet(is_busy=True)

    def _wait_for_teams(self) -> None:
        while self._meet(is_busy=False):
            pass

    def _meet(self, is_busy: bool) -> bool:
        """Share the news. If any team is in the middle of its work, pause too, and return True."""
        mine = {
            number: (*self._news.get(number, (0, 0)), restart.share_done, is_busy)
            for number, restart in self.restarts.items()
        }
        objectives, evaluations, shares, busy = self._pool(mine, 4).T
        for number in np.flatnonzero(evaluations).tolist():
            self._curves[number].append(float(objectives[number]))
        self._evaluations += int(evaluations.sum())
        self._shares_done = float(shares.sum())
        self._news.clear()
        if busy.any():
            super().breathe()
        return bool(busy.any())

    def _pool(self, mine: Mapping[int, tuple[float, ...]], width: int) -> np.ndarray:
        """Every restart's figures on every rank. Each has one source, so its bits can be summed."""
        figures = np.zeros((self._limits.restarts, width))
        if self.team.is_root and mine:
            figures[list(mine)] = list(mine.values())
        return self.world.sum(figures.view(np.int64)).view(np.float64)

    def _gather(self, mine: Arrays) -> Arrays:
        parts = self.world.gather(mine if self.team.is_root else {})
        return {name: array for part in parts for name, array in part.items()}

    def _losses(self) -> np.ndarray:
        """Until the stage is concluded, the last objectives stand in for the losses."""
        if self._final_losses is not None:
            return self._final_losses
        return np.array([curve[-1] if curve else np.inf for curve in self._curves])

    @property
    def best(self) -> int:
        """The number of the restart whose model is the stage's."""
        return int(np.argmin(self._losses()))

    def conclude(self, keeps_labels: bool, starts_another: bool) -> None:
        mine = {r: (own.loss(),) for r, own in self.restarts.items()}
        self._wait_for_teams()
        self._final_losses, self._model = self._pool(mine, 1)[:, 0], None
        super().conclude(keeps_labels, starts_another)

    def parameters(self) -> Arrays:
        winner, steps = self.restarts.get(self.best), max(map(len, self._curves))
        # A restart that has converged keeps its last value.
        curves = [c + (c[-1:] or [np.nan]) * (steps - len(c)) for c in self._curves]
        summary = {"restart_losses": self._losses(), "restart_curves": np.array(curves)}
        return self._gather(winner.model() if winner else {}) | summary

    def scores(self) -> Scores:
        return {"loss": float(self._losses().min())}

    def state(self) -> Arrays:
        mine = {
            f"{number}/{name}": array
            for number, restart in self.restarts.items()
            for name, array in restart.state().items()
        }
        return self._gather(mine) | {
            "iterations": np.array([len(curve) for curve in self._curves]),
            "evaluations": np.array(self._evaluations),
        }

    def restore(self, model: Arrays, state: Arrays) -> None:
        parts: list[dict[int, Arrays]] = [{} for _ in range(self.world.size)]
        if self.world.is_root:
            curves = zip(model["restart_curves"].tolist(), state["iterations"], strict=True)
            self._curves = [curve[:length] for curve, length in curves]
            for key in state.keys() - _OWN_STATE:
                prefix, _, name = key.partition("/")
                parts[int(prefix) % self._teams].setdefault(int(prefix), {})[name] = state[key]
        self._curves = self.world.broadcast(self._curves)
        self._evaluations = int(self.world.broadcast(state.get("evaluations", 0)))
        saved = self.world.scatter(parts)
        for number, restart in self.restarts.items():
            restart.restore(saved.get(number, {}))
        self._wait_for_teams()


class ViterbiRestart(Restart):
    """One of a model in which a token's class depends on its context."""

    @abstractmethod
    def decode(self) -> np.ndarray:
        """The classes of this rank's tokens among its team."""


class ViterbiRestarts(Restarts[ViterbiRestart]):
    def decode(self) -> np.ndarray:
        winner, share = self.restarts.get(self.best), self.task.text
        parts = [winner.decode()] if winner else []
        self._wait_for_teams()
        if self._teams == 1:
            return parts[0]
        labels = np.concatenate([p for some in self.world.gather_everywhere(parts) for p in some])
        return labels[share.first_token :][: share.corpus.tokens]
