"""The `hmm` model: Baum-Welch from random restarts, of which the best likelihood wins."""

import numpy as np

from aiparse_hpc.compiled.aligned import pad_columns
from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.parallel.sharding import FIXED_ONE, count_teams
from aiparse_hpc.parallel.world import World
from aiparse_hpc.stage import Arrays, Record, Scores
from aiparse_hpc.tagging.baum_welch import BaumWelch, Parameters
from aiparse_hpc.tagging.chunks import Share
from aiparse_hpc.tagging.emissions import log_scores, unseen_word_mass
from aiparse_hpc.tagging.inducer import Inducer, has_converged
from aiparse_hpc.tagging.settings import HmmSettings
from aiparse_hpc.tagging.viterbi import viterbi

_STREAM = 1  # Keeps these random numbers apart from other models' with the same seed.


class Hmm(Inducer):
    """Restart r belongs to team r % teams, whose first rank is the world's rank of that number."""

    def __init__(
        self, world: World, corpus: Corpus, classes: int, settings: HmmSettings, seed: int
    ) -> None:
        self._world, self._corpus, self._classes, self._settings = world, corpus, classes, settings
        self._teams = count_teams(settings.restarts, world.size)
        self._team = world.split(world.rank % self._teams)
        self._em = BaumWelch(self._team, corpus, classes)
        self._mine = {
            restart: self._em.random_start(np.random.default_rng([seed, _STREAM, restart]))
            for restart in range(world.rank % self._teams, settings.restarts, self._teams)
        }
        # Each restart's loss before each of its updates.
        self._curves: list[list[float]] = [[] for _ in range(settings.restarts)]
        self._model: Arrays | None = None

    @property
    def _iterations(self) -> int:
        return max(map(len, self._curves))

    def _active(self) -> list[int]:
        tolerance = self._settings.tolerance
        return [r for r, curve in enumerate(self._curves) if not has_converged(curve, tolerance)]

    @property
    def finished(self) -> bool:
        return self._iterations >= self._settings.iterations or not self._active()

    @property
    def progress(self) -> float:
        return self._iterations / self._settings.iterations

    def step(self) -> Record:
        active = self._active()
        losses = self._pool({r: self._em.improve(self._mine[r]) for r in active if r in self._mine})
        for restart in active:
            self._curves[restart].append(float(losses[restart]))
        self._model = None
        return Record(min(curve[-1] for curve in self._curves), len(active))

    def _pool(self, mine: dict[int, int]) -> np.ndarray:
        """Every restart's loss on every rank, from each team's own."""
        losses = np.zeros(self._settings.restarts, np.int64)
        if self._team.is_root:
            losses[list(mine)] = list(mine.values())
        return self._world.sum(losses) / FIXED_ONE

    def _gather(self, restarts: list[int]) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Transitions and emissions by restart, on the root."""
        shards, classes = self._em.shards, self._classes
        mine = {
            restart: (parameters.transitions, shards.gather(parameters.emissions[:, :classes]))
            for restart, parameters in self._mine.items()
            if restart in restarts
        }
        parts = self._world.gather(mine if self._team.is_root else {})
        return {restart: tables for part in parts for restart, tables in part.items()}

    def model(self) -> Arrays:
        if self._model is None:
            self._model = self._choose_winner()
        return self._model

    def _choose_winner(self) -> Arrays:
        losses = self._pool({r: self._em.expect(p, count=False)[0] for r, p in self._mine.items()})
        winner = int(np.argmin(losses))
        tables = self._gather([winner])
        if not self._world.is_root:
            return {}
        transitions, emissions = tables[winner]
        # A restart that has converged keeps its last value.
        curves = [c + c[-1:] * (self._iterations - len(c)) for c in self._curves]
        return {
            "words": strings(self._corpus["form"].values),
            "word_counts": np.bincount(self._corpus["form"].ids),
            "start": transitions[-1],
            "transitions": transitions[:-1],
            "emissions": emissions,
            "unseen": unseen_word_mass(emissions, self._corpus["form"].ids),
            "restart_losses": losses,
            "restart_curves": np.array(curves),
        }

    def scores(self) -> Scores:
        model = self.model()
        return {"loss": float(model["restart_losses"].min())} if model else {}

    def state(self) -> Arrays:
        state = {}
        for restart, tables in self._gather(list(range(self._settings.restarts))).items():
            state[f"transitions/{restart}"], state[f"emissions/{restart}"] = tables
        return state | {"iterations": np.array([len(curve) for curve in self._curves])}

    def restore(self, model: Arrays, state: Arrays) -> None:
        world = self._world
        parts: list[Arrays] = [{} for _ in range(world.size)]
        if world.is_root:
            curves = zip(model["restart_curves"].tolist(), state["iterations"], strict=True)
            self._curves = [curve[:length] for curve, length in curves]
            for name in state.keys() - {"iterations"}:
                parts[int(name.rpartition("/")[2]) % self._teams][name] = state[name]
        self._curves = world.broadcast(self._curves)
        saved = world.scatter(parts)
        for restart in self._mine:
            self._mine[restart] = Parameters(
                self._team.broadcast(saved.get(f"transitions/{restart}")),
                self._em.shards.scatter(saved.get(f"emissions/{restart}"), self._em.width),
            )

    def labels(self) -> np.ndarray:
        model = self.model()
        tables = [model[name] for name in ("transitions", "start", "emissions") if model]
        transitions, start, emissions = self._world.broadcast(tables)
        share = Share(self._corpus, self._world)
        words, slots = np.unique(self._corpus["form"].ids[share.tokens], return_inverse=True)
        labels = viterbi(
            share.offsets,
            log_scores(np.vstack([transitions, start])),
            pad_columns(log_scores(emissions[words])),
            slots.astype(np.int32),
        )
        return self._world.gather_rows(labels)
