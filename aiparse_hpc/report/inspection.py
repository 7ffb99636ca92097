"""What `aiparse inspect` says of a run."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.settings import FREE_KEYS, INPUT_KEYS
from aiparse_hpc.interfaces.tables import Table, escape, plain, printable
from aiparse_hpc.report.comparison import Group, are_dev_scores, comparison_table, figures_of
from aiparse_hpc.report.runs import Run, RunLike, names_of, open_run
from aiparse_hpc.training.display import format_duration
from aiparse_hpc.training.history import FIXED_COLUMNS
from aiparse_hpc.training.model import StoredModel
from aiparse_hpc.training.runfile import flatten, override_stored
from aiparse_hpc.training.table import recipe_for, report_for

# Well beyond what two hosts' clocks differ by.
_SILENCE_SECONDS = 120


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
        names = dict.fromkeys(name for scores in stages.values() for name in scores)
        rows = [(name, *(scores.get(name) for scores in stages.values())) for name in names]
        return Table("Scores", ("score", *stages), rows)

    def tables(self) -> list[Table]:
        return [
            t for t in (self.settings(), self.progress(), self.scores(), *self.learnt) if t.rows
        ]

    def as_dict(self) -> dict[str, Any]:
        known = ("model", "status", "reason", "stage", "stage_progress", "ranks")
        return plain(
            {
                "path": str(self.run.path),
                **{key: self.run.metrics[key] for key in known if key in self.run.metrics},
                "settings": self.run.settings,
                "progress": self.progress().records(),
                "scores": self.run.final_scores,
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


def group_runs(runs: list[Run]) -> list[tuple[Group, list[Run]]]:
    """Runs whose settings differ in the seed alone form a group."""
    members: dict[str, list[tuple[str, Run]]] = {}
    for name, run in zip(names_of(runs), runs, strict=True):
        flat = flatten(run.settings).items()
        shared = [(k, v) for k, v in flat if k in INPUT_KEYS or k not in (*FREE_KEYS, "seed")]
        key = repr(shared or name)
        # The same seed again is no new sample: it is a snapshot, say, or a copy.
        if any(run.settings.get("seed") == r.settings.get("seed") for _, r in members.get(key, [])):
            key += name
        members.setdefault(key, []).append((name, run))
    groups = []
    for named in members.values():
        name, together = named[0][0], [run for _, run in named]
        figures = [
            figures_of(run.final_scores, run.history)
            if run.metrics.get("status") == "finished"
            else None
            for run in together
        ]
        on_dev = any(are_dev_scores(run.final_scores, run.settings) for run in together)
        groups.append((Group(name.rpartition(",seed=")[0] or name, {}, figures, on_dev), together))
    return groups


def compare(sources: Iterable[RunLike]) -> Table:
    """The final scores of several runs, with mean and spread where they differ only in seed."""
    if not (runs := list(map(open_run, sources))):
        raise InputError("there are no runs to compare")
    return comparison_table([group for group, _ in group_runs(runs)])
