"""What `aiparse inspect` says of a run."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from aiparse_hpc.interfaces.settings import FREE_KEYS, INPUT_KEYS
from aiparse_hpc.interfaces.tables import Table, escape, plain, printable
from aiparse_hpc.report.comparison import (
    COUNTS,
    OF_TEST,
    Figures,
    Group,
    are_dev_scores,
    beside_test,
    comparison_table,
    figures_of,
    pooled,
)
from aiparse_hpc.report.runs import Run, RunLike, names_of, open_run, open_runs
from aiparse_hpc.training.display import format_duration
from aiparse_hpc.training.history import FIXED_COLUMNS
from aiparse_hpc.training.model import StoredModel
from aiparse_hpc.training.runfile import flatten, override_stored
from aiparse_hpc.training.table import recipe_for, report_for

# Well beyond what two hosts' clocks differ by.
_SILENCE_SECONDS = 120
_FOLD_IN_NAME = re.compile(r",fold=\d+of\d+")


@dataclass(frozen=True)
class Inspection:
    """Prints as text, shows as HTML in Jupyter, and gives JSON through `as_dict`."""

    run: Run
    learnt: list[Table]

    @property
    def headline(self) -> str:
        metrics = self.run.metrics
        status = str(metrics.get("status"))
        if status != "finished" and "stage" in metrics:
            status += f" at {metrics['stage_progress']:.0%} of {metrics['stage']}"
        if "reason" in metrics:
            status += f" ({metrics['reason']})"
        if metrics.get("status") == "running" and self.run.silence() > _SILENCE_SECONDS:
            status += f", but silent for {format_duration(self.run.silence())}, so likely killed"
        if self.run.model is None:
            status += "; no checkpoint yet"
        return f"{self.run.path}: {metrics.get('model', 'a run')}, {status}"

    def settings(self) -> Table:
        settings = self.run.settings
        unused = recipe_for(override_stored(settings, ())).unused_sections() if settings else ()
        flat = flatten({k: v for k, v in settings.items() if k not in unused}).items()
        # As they would be typed, without the rounding that figures get.
        rows = [(k, v if isinstance(v, str) else _as_typed(v)) for k, v in flat if v is not None]
        return Table("Settings", ("key", "value"), rows)

    def progress(self) -> Table:
        rows = []
        for name in dict.fromkeys(row["stage"] for row in self.run.history):
            steps = self.run.history.stage(name)
            totals = (sum(row[key] for row in steps) for key in ("evaluations", "seconds"))
            rows.append((name, len(steps), steps[-1].get("objective"), *totals))
        return Table("Progress", ("stage", "steps", "objective", "evaluations", "seconds"), rows)

    def scores(self) -> Table:
        """A stage in progress shows those of its latest step."""
        latest = {
            row["stage"]: {name: row[name] for name in row if name not in FIXED_COLUMNS}
            for row in self.run.history
        }
        stages = {s: self.run.scores.get(s) or latest.get(s, {}) for s in latest | self.run.scores}
        stages = {stage: scores for stage, scores in stages.items() if scores}
        if test := {name: s for name, s in self.run.test.items() if OF_TEST + name not in COUNTS}:
            stages["test"] = test
        names = dict.fromkeys(name for scores in stages.values() for name in scores)
        rows = [(name, *(scores.get(name) for scores in stages.values())) for name in names]
        return Table("Scores", ("score", *stages), rows)

    def sizes(self) -> Table:
        sizes = self.run.metrics.get("sizes", {})
        rows = [(key, size["sentences"], size["tokens"]) for key, size in sizes.items()]
        return Table("Data", ("key", "sentences", "tokens"), rows)

    def tables(self) -> list[Table]:
        own = self.settings(), self.sizes(), self.progress(), self.scores()
        return [table for table in (*own, *self.learnt) if table.rows]

    def as_dict(self) -> dict[str, Any]:
        known = ("model", "status", "reason", "stage", "stage_progress", "ranks", "sizes")
        return plain(
            {
                "path": str(self.run.path),
                **{key: self.run.metrics[key] for key in known if key in self.run.metrics},
                "settings": self.run.settings,
                "progress": self.progress().records(),
                "scores": self.run.final_scores,
                **({"test": self.run.test} if self.run.test else {}),
                "stage_scores": self.run.scores,
                "learnt": {table.title: table.records() for table in self.learnt},
            }
        )

    def __str__(self) -> str:
        return "\n\n".join([printable(self.headline), *map(str, self.tables())])

    def _repr_html_(self) -> str:
        return self.html(unfolded=["Progress", "Scores", *(table.title for table in self.learnt)])

    def html(self, unfolded: Collection[str]) -> str:
        parts = (
            f"<details{' open' * (table.title in unfolded)}>"
            f"<summary><b>{escape(table.title)}</b></summary>{table._repr_html_()}</details>"
            for table in self.tables()
        )
        return f"<div><p><code>{escape(self.headline)}</code></p>{''.join(parts)}</div>"


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(str, value))}]"
    return json.dumps(value)


def inspect(source: RunLike, top: int = 10) -> Inspection:
    """Describe a run folder, an HDF5 file or a loaded model. Each list has `top` entries."""
    run = open_run(source)
    model = run.model
    return Inspection(run, report_for(model.settings["model"]).tables(model, top) if model else [])


def model_html(model: StoredModel) -> str:
    """How a loaded model shows in Jupyter."""
    found = inspect(model)
    rows = [
        (name, " × ".join(map(str, array.shape)), "str" if array.dtype == object else array.dtype)
        for name, array in model.arrays.items()
    ]
    arrays = Table("Arrays", ("name", "shape", "type"), rows)
    return Inspection(found.run, [*found.learnt, arrays]).html(unfolded=("Progress", "Scores"))


def shared_settings(run: Run, *ignored: str) -> str:
    """Equal for runs that differ in nothing that matters but their seed and these keys."""
    flat, ignored = flatten(run.settings).items(), ("seed", *ignored)
    return repr(
        [(k, v) for k, v in flat if k not in ignored and (k in INPUT_KEYS or k not in FREE_KEYS)]
    )


def _samples(runs: list[Run]) -> list[list[tuple[str, Run]]]:
    """Each run alone with its name, or with the other folds of its cross-validation, if all are."""
    named = list(zip(names_of(runs), runs, strict=True))
    together: dict[object, list[tuple[str, Run]]] = {}
    for number, (name, run) in enumerate(named):
        fold = _fold(run)
        key = (shared_settings(run, "data.fold"), run.settings["seed"], fold[1]) if fold else number
        together.setdefault(key, []).append((name, run))
    samples = []
    for members in together.values():
        folds = sorted(_fold(run) for _, run in members)
        is_complete = folds == [(k, len(folds)) for k in range(1, len(folds) + 1)]
        samples += [members] if is_complete else [[member] for member in members]
    return samples


def _fold(run: Run) -> tuple[int, ...]:
    return tuple(run.settings.get("data", {}).get("fold") or ())


def _figures(run: Run) -> Figures | None:
    if run.metrics.get("status") != "finished":
        return None
    scores = beside_test(run.final_scores, run.scores.values(), run.test)
    return figures_of(scores, run.test, run.metrics.get("sizes", {}), run.history)


def group_runs(runs: list[Run]) -> list[tuple[Group, list[Run]]]:
    """Runs whose settings differ in the seed alone form a group, once their folds are pooled."""
    groups: dict[str, tuple[Group, list[Run]]] = {}
    for sample in _samples(runs):
        (name, first), folds = sample[0], [run for _, run in sample]
        ignored = ["data.fold"] * (len(folds) > 1)
        key = f"{shared_settings(first, *ignored)} {len(folds)}" if first.settings else name
        # The same seed again is no new sample: it is a snapshot, say, or a copy.
        seeds = [run.settings.get("seed") for run in groups[key][1]] if key in groups else []
        key += name * (first.settings.get("seed") in seeds)
        name = name.rpartition(",seed=")[0] or name
        name = f"{_FOLD_IN_NAME.sub('', name)} ({len(folds)} folds)" if ignored else name
        group, members = groups.setdefault(key, (Group(name, {}), []))
        group.runs.append(pooled([_figures(run) for run in folds]))
        group.is_scored_on_dev |= any(are_dev_scores(r.final_scores, r.settings) for r in folds)
        members += folds
    return list(groups.values())


def compare(sources: Iterable[RunLike], scores: Sequence[str] = ()) -> Table:
    """The final scores of several runs, or those named, with mean and spread over their seeds."""
    return comparison_table([group for group, _ in group_runs(open_runs(sources))], scores=scores)
