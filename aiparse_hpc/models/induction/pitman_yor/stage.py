"""The `pyp-hmm` model (Blunsom and Cohn 2011): a trigram HMM under hierarchical Pitman-Yor priors.

Each word has one class. A class draws its words from a character trigram model of its own.
"""

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.clusters.voting import Votes
from aiparse_hpc.models.induction.handover import (
    hard_model,
    labels_by_word,
    transition_counts,
    word_classes_of,
)
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.pitman_yor import type_sampler
from aiparse_hpc.models.induction.pitman_yor.franchise import FIRST_PRIOR, USED
from aiparse_hpc.models.induction.pitman_yor.hyperparameters import Seating
from aiparse_hpc.models.induction.pitman_yor.layouts import context_layout, spelling_layout
from aiparse_hpc.models.induction.restarts import Restart, Restarts
from aiparse_hpc.models.induction.settings import PypSettings
from aiparse_hpc.parallel.world import World

# A word's class is its most frequent in recent sweeps; an older sweep counts less by this factor.
_MEMORY = 0.95


class PitmanYorHmm(Restarts[Restart]):
    """Each restart is a chain. After another model, words begin in their most frequent class."""

    divisible = False

    def __init__(self, world: World, task: InductionTask, settings: PypSettings) -> None:
        super().__init__(world, task, settings)
        corpus, classes, start = self.text.corpus, task.classes, task.start
        given = world.broadcast(word_classes_of(start) if start else None)
        if not self.numbers:
            return
        words = corpus["form"].values
        self.layouts = (context_layout(corpus, classes), spelling_layout(words, classes))
        for number in self.numbers:
            drawn = task.random("pyp-start", number).integers(classes, size=len(words))
            self.restarts[number] = MarkovChain(self, number, drawn if given is None else given)


def _seeded(random: np.random.Generator) -> np.ndarray:
    return random.integers(1 << 63, size=1, dtype=np.uint64)


class MarkovChain(Restart):
    def __init__(self, owner: PitmanYorHmm, number: int, word_classes: np.ndarray) -> None:
        self._task = task = owner.task
        self._text, self._layouts, self._number = owner.text, owner.layouts, number
        self.context, self.spelling = (layout.empty() for layout in owner.layouts)
        self.lexicon = type_sampler.Lexicon(
            classes=np.append(word_classes, task.classes).astype(np.int32),
            frequency=owner.text.word_counts.copy(),
            tokens=np.zeros(task.classes, np.int64),
            types=np.zeros(task.classes, np.int64),
            prior=np.array(FIRST_PRIOR),
        )
        self._votes = Votes(len(word_classes), task.classes)
        draws = _seeded(task.random("pyp-seating", number))
        type_sampler.seat_everyone(self.context, self.spelling, self.lexicon, draws)

    def advance(self, iteration: int) -> tuple[float, int]:
        random = self._task.random("pyp-hmm", self._number, iteration)
        order = random.permutation(len(self.lexicon.frequency))
        type_sampler.sweep(self.context, self.spelling, self.lexicon, order, _seeded(random))
        self._votes.weights *= _MEMORY
        self._votes.add(self.lexicon.classes[:-1])
        levels = self._levels()
        for seating, prior in levels:
            prior[:] = seating.resample(prior[0], prior[1], random)
        return self._loss(levels), 1

    def _levels(self) -> list[tuple[Seating, np.ndarray]]:
        """The restaurants that share hyperparameters, with those."""
        lexicon = self.lexicon
        levels = [(Seating(lexicon.tokens, lexicon.types, lexicon.frequency), lexicon.prior)]
        for layout, process in zip(self._layouts, (self.context, self.spelling), strict=True):
            levels += zip(layout.seatings(process.franchise), process.franchise.priors, strict=True)
        return levels

    def _loss(self, levels: list[tuple[Seating, np.ndarray]]) -> float:
        total = sum(seating.log_probability(*prior) for seating, prior in levels)
        for layout, process in zip(self._layouts, (self.context, self.spelling), strict=True):
            total += layout.log_base(process.franchise)
        return -total

    def loss(self) -> float:
        """The negative log probability of the text, the classes and the seating."""
        return self._loss(self._levels())

    def model(self) -> Arrays:
        word_classes = self._votes.winners()
        labels = labels_by_word(self._text, word_classes, self._task.classes)
        transitions = transition_counts(World(), self._text, labels, self._task.classes)
        return hard_model(word_classes, transitions) | {
            "word_prior": self.lexicon.prior.copy(),
            "context_priors": self.context.franchise.priors.copy(),
            "spelling_priors": self.spelling.franchise.priors.copy(),
        }

    def _variables(self) -> Arrays:
        variables = self.lexicon._asdict()
        for name, process in (("context", self.context), ("spelling", self.spelling)):
            arrays = process.franchise._asdict() | {"seats": process.seats}
            variables |= {f"{name}/{key}": arrays[key] for key in arrays if key != "base"}
        return variables

    def state(self) -> Arrays:
        state = self._variables() | self._votes.state()
        for name in ("context", "spelling"):
            state[f"{name}/tables"] = state[f"{name}/tables"][: state[f"{name}/pool"][USED] + 1]
        return state

    def restore(self, state: Arrays) -> None:
        self._votes.restore(state)
        for name, array in self._variables().items():
            array[: len(state[name])] = state[name]
