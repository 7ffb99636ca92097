"""What the tagger has learnt."""

import numpy as np

from aiparse_hpc.corpus.corpus import strings
from aiparse_hpc.features.lemmas import Edit
from aiparse_hpc.features.word_lists import words_in
from aiparse_hpc.interfaces.report import Report
from aiparse_hpc.interfaces.tables import Table, largest
from aiparse_hpc.interfaces.trained import TrainedModel

_EXAMPLES = 3


def tables(model: TrainedModel, top: int) -> list[Table]:
    if "classes" in model.stages["tagger"]:
        counts = np.bincount(model["jackknifed"])
        rows = [(*model["classes"][k], int(counts[k])) for k in largest(counts, top)]
        return [Table("Commonest classes", (*model["columns"], "training tokens given it"), rows)]
    forms, lemmas = (strings(words_in(model[f"lexicon/{n}"])) for n in ("forms", "lemmas"))
    tags = model["tagset/tags"]
    commonest = [
        (*tags[tag], tokens, " ".join(forms[entries]))
        for tag, tokens, entries in _commonest(model, "lexicon/tags", top)
    ]
    found = [Table("Commonest tags", ("upos", "xpos", "feats", "tokens", "words"), commonest)]
    if "lemma" in model["columns"]:
        edits = [
            (_shown(Edit(*model["edits"][edit])), tokens, ", ".join(forms[e] + " > " + lemmas[e]))
            for edit, tokens, e in _commonest(model, "lexicon/edits", top)
        ]
        found.append(Table("Commonest edits for lemmas", ("edit", "tokens", "words"), edits))
    return found


def _commonest(model: TrainedModel, name: str, top: int) -> list[tuple[int, int, np.ndarray]]:
    """The commonest values in an array of the lexicon, with their tokens and their main entries."""
    values, counts = model[name], model["lexicon/counts"][:, 0]
    totals = np.bincount(values[values >= 0], counts[values >= 0])
    order = np.argsort(-counts, stable=True)
    return [
        (value, int(totals[value]), order[values[order] == value][:_EXAMPLES])
        for value in largest(totals, top)
    ]


def _shown(edit: Edit) -> str:
    return f"{edit.old_start}...{edit.old_end} > {edit.new_start}...{edit.new_end}"


REPORT = Report(tables)
