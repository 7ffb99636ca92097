"""The averaged perceptron in the dual (Freund and Schapire 1999; Collins 2002).

    score(x) = sum over the hypothesis vectors z[s] of weight[s] * K(x, z[s])

All ranks score a block of sentences against the model as it stood before the block. Each then
walks the block in order, adding the block's own updates, which gives the online perceptron itself.
A block's scores are kept, so the next pass scores it only against the changes since.

Under the least-useful budget, the vectors that fill it stay. After each block the newer ones, which
count least in the average, pass their weight on to those by `projection`.
"""

from collections.abc import Callable, Iterator

import numpy as np

from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.jit import jit
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.models.kernel_perceptron import hypotheses
from aiparse_hpc.models.kernel_perceptron.arcs.layout import ArcKernel
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import Arc
from aiparse_hpc.models.kernel_perceptron.decoding import LearningRule, corrections
from aiparse_hpc.models.kernel_perceptron.hypotheses import COUNT, LOGGED, TIME, Hypotheses
from aiparse_hpc.models.kernel_perceptron.projection import Projection
from aiparse_hpc.models.kernel_perceptron.settings import KernelPerceptronSettings
from aiparse_hpc.models.kernel_perceptron.tiles.batch import SentenceBatch, TileJob
from aiparse_hpc.models.kernel_perceptron.tiles.factored import add_factored
from aiparse_hpc.models.kernel_perceptron.tiles.power_sums import PowerTile, add_power_sums
from aiparse_hpc.models.kernel_perceptron.tiles.scoring import TileScorer
from aiparse_hpc.models.kernel_perceptron.tiles.tile import Tile

# So many updates are scored against the whole rest of the block, which is cheaper per sentence.
_WORTH_SCORING_AHEAD = 80
# A word makes at most two updates, and the budget removes as many vectors.
_CHANGES_PER_WORD = 4
# A score's bound is raised by this factor, so that partial sums of kept scores fit it too.
_HEADROOM = 4.0


def arcs_of(weights: Arrays) -> np.ndarray:
    """[hypothesis, (sentence, head, child)]"""
    return np.stack([weights[f"hypotheses/{name}"] for name in Arc._fields], 1)


class DualModel:
    """Fixed weights, which score sentences."""

    def __init__(self, scorer: TileScorer, weights: Arrays) -> None:
        averaged = weights["hypotheses/averaged"]
        self._scorer = scorer
        self._arcs, self._weights = arcs_of(weights)[averaged != 0], averaged[averaged != 0]
        self._total = 1 + np.abs(averaged).sum(dtype=np.float64)

    def scores(self, tokens: TokenTable, runs: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Each sentence's [head, child] matrix. All ranks of the scorer take part."""
        bounds = self._scorer.bounds(tokens) * self._total
        for sentences in runs:
            batch = self._scorer.batch(tokens, sentences, bounds[sentences])
            flat = self._scorer.score(batch, self._arcs, self._weights, known=None)
            for i, n in enumerate(batch.lengths):
                yield flat[batch.arcs[i] : batch.arcs[i + 1]].reshape(n + 1, n + 1)


class DualLearner:
    def __init__(
        self,
        scorer: TileScorer,
        rule: LearningRule,
        blocks: list[np.ndarray],
        settings: KernelPerceptronSettings,
        earlier: Arrays,
    ) -> None:
        """The sentences of an `earlier` model are the first of the scorer's."""
        self._scorer, self._rule, self._blocks, self._world = scorer, rule, blocks, scorer.world
        self._settings, self._earlier = settings, earlier
        self._offsets = scorer.kernel.training.offsets
        self._bounds = scorer.bounds(scorer.kernel.training)
        self._store = hypotheses.no_hypotheses(len(rule.gold), settings.seed)
        self._projection: Projection | None = None
        # Block b's scores, held by rank b modulo the ranks, include the log up to `_scored[b]`.
        self._kept: dict[int, np.ndarray] = {}
        self._scored = np.zeros(len(blocks), np.int64)

    def settle(self, pause: Callable[[], None]) -> None:
        """Take over the earlier model, and keep the budget. After a pause this can start again."""
        if self._earlier and not self._store.counters[COUNT]:
            arcs, raw = self._inherited(pause)
            self._store = hypotheses.with_room(self._store, len(arcs))
            hypotheses.start_with(self._store, self._offsets, arcs, raw.astype(np.float32))
        store, budget = hypotheses.in_use(self._store), self._settings.budget
        if budget.type != "least-useful" or len(store.raw) < budget.size:
            return
        changes, time = np.zeros(budget.size), 0.0
        if moved := np.abs(store.raw[budget.size :]).sum():
            if self._projection is None:
                self._projection = Projection(self._scorer, store.arcs[: budget.size].copy(), pause)
            changes = self._projection(store.arcs[budget.size :], store.raw[budget.size :])
            # The block's changes enter the average together, at their mean time.
            time = np.abs(store.timed[budget.size :]).sum() / moved
        self._store = hypotheses.with_room(self._store, budget.size)
        hypotheses.hand_over(self._store, self._offsets, changes, time)
        self._kept, self._scored = {}, np.zeros_like(self._scored)

    def _inherited(self, pause: Callable[[], None]) -> tuple[np.ndarray, np.ndarray]:
        """The earlier model's arcs and weights, or as many as the budget leaves them."""
        weights, budget = self._earlier["hypotheses/averaged"], self._settings.budget
        arcs, weights = arcs_of(self._earlier)[weights != 0].astype(np.int32), weights[weights != 0]
        if budget.type == "random":
            chance = np.random.default_rng(self._settings.seed)
            stay = np.sort(chance.permutation(len(arcs))[: budget.size])
            return arcs[stay], weights[stay]
        # The new sentences need vectors of their own, so each text gets its share of the budget.
        room = max(budget.size * len(self._earlier["training/rows"]) // len(self._rule.gold), 1)
        if budget.type == "none" or len(arcs) <= room:
            return arcs, weights
        # Whole sentences stay, the heaviest for their length, since their arcs score fastest.
        lengths = np.diff(self._offsets)
        density = np.bincount(arcs[:, 0], np.abs(weights), len(lengths)) / lengths
        ranked = np.argsort(-density[arcs[:, 0]], kind="stable")
        stay, go = np.sort(ranked[:room]), np.sort(ranked[room:])
        passed_on = Projection(self._scorer, arcs[stay], pause).refined(
            arcs[go], weights[go], pause
        )
        return arcs[stay], weights[stay] + passed_on

    def learn(self, block: int, visited: np.ndarray) -> int:
        """Learn from the block's `visited` sentences, and return the number of wrong heads."""
        kernel, sentences, offsets = self._scorer.kernel, self._blocks[block], self._offsets
        if block == 0:
            self._drop_old_log()
        changes = _CHANGES_PER_WORD * int((offsets[sentences + 1] - offsets[sentences]).sum())
        store = self._store = hypotheses.with_room(self._store, changes)
        bounds = _HEADROOM * (store.counters[hypotheses.MOVED] + changes) * self._bounds[sentences]
        batch = self._scorer.batch(kernel.training, sentences, bounds)
        scores = self._score(block, batch)
        if not visited.any():
            return 0
        if not visited.all():
            scores = scores[np.repeat(visited, np.diff(batch.arcs))]
            batch = self._scorer.batch(kernel.training, sentences[visited], bounds[visited])
        tile = self._scorer.tiles[0]
        with self._world.meter.during("serial"):
            if isinstance(tile, Tile):
                return _walk(kernel, self._rule, store, batch, scores, tile, None)
            return _walk(kernel, self._rule, store, batch, scores, None, tile)

    def _score(self, block: int, batch: SentenceBatch) -> np.ndarray:
        store, known = self._store, self._kept.pop(block, None)
        count, logged = store.counters[COUNT], store.counters[LOGGED]
        changes = slice(self._scored[block], logged)
        if logged - changes.start <= count:
            arcs, weights = store.log_arcs[changes], store.log_weights[changes]
        else:  # A budget can make the changes outnumber the vectors.
            arcs, weights, known = store.arcs[:count], store.raw[:count], None
        scores = self._scorer.score(batch, arcs, weights, known)
        self._scored[block] = logged
        if block % self._world.size == self._world.rank:
            self._kept[block] = scores.copy()
        return scores

    def _drop_old_log(self) -> None:
        store, old = self._store, self._scored[0]
        self._store = store._replace(
            log_arcs=store.log_arcs[old:].copy(), log_weights=store.log_weights[old:].copy()
        )
        store.counters[LOGGED] -= old
        self._scored -= old

    @property
    def has_ended(self) -> bool:
        """In formats 1 and 2 the least-useful budget dropped vectors, which ended the run."""
        has_dropped = bool(self._store.counters[hypotheses.REMOVED])
        return has_dropped and self._settings.budget.type == "least-useful"

    def sizes(self) -> Scores:
        return {"hypotheses": int(self._store.counters[COUNT])}

    def weights(self) -> Arrays:
        store = hypotheses.in_use(self._store)
        sentence, head, child = store.arcs.T
        order = np.lexsort((head, child, sentence))
        columns = {"sentence": sentence, "head": head, "child": child}
        columns |= {"raw": store.raw, "averaged": hypotheses.averaged(store)}
        return {f"hypotheses/{name}": values[order] for name, values in columns.items()}

    def model(self, weights: Arrays) -> DualModel:
        return DualModel(self._scorer, weights)

    def state(self) -> Arrays:
        kept = {b: v for part in self._world.gather(self._kept) for b, v in part.items()}
        scores = [kept[block] for block in sorted(kept)]
        return hypotheses.in_use(self._store)._asdict() | {
            "averaged": hypotheses.averaged(self._store),
            "scored": self._scored,
            "kept_scores": np.concatenate([np.zeros(0, np.float32), *scores]),
            "kept_ends": np.cumsum([len(part) for part in scores], dtype=np.int64),
        }

    def restore(self, state: Arrays) -> None:
        world, shares = self._world, []
        if world.is_root:
            kept = list(enumerate(np.split(state["kept_scores"], state["kept_ends"])[:-1]))
            shares = [{b: v.copy() for b, v in kept[r :: world.size]} for r in range(world.size)]
        self._kept = world.scatter(shares)
        names = (*Hypotheses._fields, "scored")
        fields = world.broadcast({name: np.array(state.get(name)) for name in names})
        self._scored, self._store = fields.pop("scored"), Hypotheses(**fields)


@jit
def _walk(
    kernel: ArcKernel,
    rule: LearningRule,
    store: Hypotheses,
    batch: SentenceBatch,
    scores: np.ndarray,
    tile: Tile | None,
    power_tile: PowerTile | None,
) -> int:
    """Learn from each sentence in turn, and return the number of wrong heads.

    `scores` are those of the model before the block. One kind of tile is None, so that Numba
    compiles only the other's branch.
    """
    offsets, mistakes, scored = batch.tokens.offsets, 0, store.counters[LOGGED]
    sums = np.zeros(len(scores), np.int64)
    for i, sentence in enumerate(batch.sentences):
        logged = store.counters[LOGGED]
        ahead = logged - scored >= _WORTH_SCORING_AHEAD
        job = TileJob(
            arcs=store.log_arcs[scored:logged],
            weights=store.log_weights[scored:logged],
            first_tile=int64(0),
            tile_step=int64(1),
            start=i,
            stop=len(batch.sentences) if ahead else i + 1,
        )
        scored = logged if ahead else scored
        if tile is not None:
            add_factored(kernel, job, batch, tile, sums)
        if power_tile is not None:
            add_power_sums(kernel, job, batch, power_tile, sums)
        start, stop, size = batch.arcs[i], batch.arcs[i + 1], batch.lengths[i] + 1
        unit = 1 / batch.scales[start]
        for at in range(np.uint64(start), np.uint64(stop)):
            scores[at] += sums[at] * unit
        matrix = scores[start:stop].reshape(size, size)
        for arc, change in corrections(matrix, rule, offsets, sentence):
            hypotheses.update(store, offsets, arc, change)
            mistakes += change < 0
        hypotheses.drop_at_random(store, offsets, rule.random_budget)
        store.counters[TIME] += 1
    return mistakes
