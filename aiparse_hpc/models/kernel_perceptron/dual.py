"""The averaged perceptron in the dual (Freund and Schapire 1999; Collins 2002).

All ranks score a block of sentences against the model as it stood before the block. Each then
walks the block in order, adding the block's own updates, which gives the online perceptron itself.
A block's scores are kept, so the next pass scores it only against the changes since.
"""

import numpy as np

from aiparse_hpc.compiled.jit import jit
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.models.kernel_perceptron.arcs.layout import Function, Layout
from aiparse_hpc.models.kernel_perceptron.decoding import Rule, decode
from aiparse_hpc.models.kernel_perceptron.hypotheses import (
    COUNT,
    LOGGED,
    MOVED,
    REMOVED,
    TIME,
    Hypotheses,
    averaged,
    correct,
    in_use,
    keep_budget,
    no_hypotheses,
    with_room,
)
from aiparse_hpc.models.kernel_perceptron.tiles.batch import Strip
from aiparse_hpc.models.kernel_perceptron.tiles.factored import add_factored
from aiparse_hpc.models.kernel_perceptron.tiles.power_sums import PowerTile, add_powers
from aiparse_hpc.models.kernel_perceptron.tiles.scoring import Scorer
from aiparse_hpc.models.kernel_perceptron.tiles.tile import Tile
from aiparse_hpc.parallel.world import World

# So many updates are scored against the whole rest of the block, which is cheaper per sentence.
_WORTH_SCORING_AHEAD = 80


class DualLearner:
    def __init__(
        self, scorer: Scorer, rule: Rule, blocks: list[np.ndarray], seed: int, world: World
    ) -> None:
        self._scorer, self._rule, self._blocks, self._world = scorer, rule, blocks, world
        self._bounds = scorer.bounds(scorer.training)
        self._store = no_hypotheses(len(rule.gold), seed)
        # Block b's scores, held by rank b modulo the ranks, include the log up to `_scored[b]`.
        self._kept: dict[int, np.ndarray] = {}
        self._scored = np.zeros(len(blocks), np.int64)

    def learn(self, block: int) -> int:
        """Returns the number of wrong heads."""
        scorer, sentences = self._scorer, self._blocks[block]
        if block == 0:
            self._drop_old_log()
        offsets = scorer.training.offsets
        words = int((offsets[sentences + 1] - offsets[sentences]).sum())
        # Two updates a word, as many removals, and the rest of the last word removed.
        store = self._store = with_room(self._store, 4 * words + len(scorer.layout.buckets))
        weight = store.counters[MOVED] + 4 * words
        strip = scorer.strip(scorer.training, sentences, 4.0 * weight * self._bounds[sentences])
        scores = self._score(block, strip)
        with self._world.meter.during("serial"):
            sums = np.zeros(len(scores), np.int64)
            space = (*scorer.tiles[0], sums)
            return _walk(scorer.function, scorer.layout, self._rule, store, strip, scores, *space)

    def _score(self, block: int, strip: Strip) -> np.ndarray:
        store, known = self._store, self._kept.pop(block, None)
        count, logged = store.counters[COUNT], store.counters[LOGGED]
        changes = slice(self._scored[block], logged)
        if logged - changes.start <= count:
            scores = self._scorer.score(
                strip, store.log_arcs[changes], store.log_weights[changes], known
            )
        else:  # A budget can make the changes outnumber the vectors.
            scores = self._scorer.score(strip, store.arcs[:count], store.raw[:count])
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
    def is_full(self) -> bool:
        """Further passes would trade vectors that count in the average for ones that do not."""
        return bool(self._store.counters[REMOVED]) and not self._rule.at_random

    def sizes(self) -> Scores:
        return {"hypotheses": int(self._store.counters[COUNT])}

    def weights(self) -> Arrays:
        store = in_use(self._store)
        sentence, head, child = store.arcs.T
        order = np.lexsort((head, child, sentence))
        columns = {"sentence": sentence, "head": head, "child": child}
        columns |= {"raw": store.raw, "averaged": averaged(store)}
        return {f"hypotheses/{name}": values[order] for name, values in columns.items()}

    def state(self) -> Arrays:
        kept = {b: v for part in self._world.gather(self._kept) for b, v in part.items()}
        scores = [kept[block] for block in sorted(kept)]
        return in_use(self._store)._asdict() | {
            "averaged": averaged(self._store),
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
        *fields, self._scored = world.broadcast([np.array(state.get(name)) for name in names])
        self._store = Hypotheses(*fields)


@jit
def _walk(
    function: Function,
    layout: Layout,
    rule: Rule,
    store: Hypotheses,
    strip: Strip,
    scores: np.ndarray,
    tile: Tile,
    power_tile: PowerTile | None,
    sums: np.ndarray,
) -> int:
    tokens, mistakes, before = strip.tokens, 0, store.counters[LOGGED]
    every_tile = np.int64(0), np.int64(1)
    for i, sentence in enumerate(strip.sentences):
        arcs = store.log_arcs[before : store.counters[LOGGED]]
        task = function, layout, tokens, arcs, store.log_weights[before:], every_tile, strip
        span = i, i + 1
        if len(arcs) >= _WORTH_SCORING_AHEAD:
            span, before = (i, len(strip.sentences)), before + len(arcs)
        if power_tile is None:
            add_factored(*task, span, tile, sums)
        else:
            add_powers(*task, span, power_tile, sums)
        unit = 1 / strip.scales[i]
        for arc in range(np.uint64(strip.arcs[i]), np.uint64(strip.arcs[i + 1])):
            scores[arc] += sums[arc] * unit
        gold = rule.gold[tokens.offsets[sentence] : tokens.offsets[sentence + 1]]
        heads = np.empty_like(gold)
        decode(scores[strip.arcs[i] : strip.arcs[i + 1]], rule.shape, gold, rule.margin, heads)
        mistakes += correct(store, tokens.offsets, sentence, gold, heads)
        keep_budget(store, tokens.offsets, rule.budget, rule.at_random)
        # As time ran on, the average of a full model would decay to its old vectors' raw weights.
        store.counters[TIME] += rule.at_random or store.counters[REMOVED] == 0
    return mistakes
