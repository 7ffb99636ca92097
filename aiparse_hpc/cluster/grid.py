"""From run files and `key=a,b` overrides to the runs of a sweep."""

import hashlib
import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.settings import PATH_KEYS, RunSettings
from aiparse_hpc.training.runfile import load_settings

MOST_RUNS = 10_000
_PLAIN = re.compile(r"[\w.+-]{1,40}", re.ASCII)


@dataclass(frozen=True)
class Point:
    """One run. Those that differ in their seed or fold alone share `name` and `varied`."""

    name: str
    varied: dict[str, str]
    run_file: str | None
    overrides: list[str]
    settings: RunSettings

    @property
    def arguments(self) -> list[str]:
        return [*filter(None, [self.run_file]), *self.overrides]


def alternatives(text: str) -> list[str]:
    """Cut at the commas that stand outside brackets, braces and quoted values."""
    values, depth, quote = [""], 0, ""
    for letter in text:
        if quote:
            quote = "" if letter == quote else quote
        elif letter in "\"'" and not values[-1].strip():
            quote = letter
        elif letter == "," and not depth:
            values.append("")
            continue
        else:
            depth = max(0, depth + (letter in "[{") - (letter in "]}"))
        values[-1] += letter
    return [value.strip() for value in values]


def expand(
    run_files: Sequence[str],
    overrides: Sequence[str],
    seeds: int | None,
    folder: Path,
    folds: int | None = None,
) -> list[Point]:
    """Every combination, with its settings checked. A run's folder is named after its values."""
    axes = _axes(overrides)
    if seeds and "seed" in axes:
        raise InputError("give either --seeds or seed=..., not both")
    if folds and "data.fold" in axes:
        raise InputError("give either --folds or data.fold=..., not both")
    if "output" in axes:
        folder = Path(axes.pop("output")[0])
    count = (
        max(1, len(run_files)) * (seeds or 1) * (folds or 1) * math.prod(map(len, axes.values()))
    )
    if count > MOST_RUNS:
        raise InputError(f"this grid has {count:,} runs; the limit is {MOST_RUNS:,}")
    if seeds:
        axes["seed"] = [str(seed) for seed in range(1, seeds + 1)]
    pooled = ("seed", "data.fold") if folds else ("seed",)
    if folds:
        axes["data.fold"] = [f"[{fold},{folds}]" for fold in range(1, folds + 1)]
    points = []
    for name, run_file in _named(run_files).items():
        for values in itertools.product(*axes.values()):
            chosen = dict(zip(axes, values, strict=True))
            varied = {k: v for k, v in chosen.items() if len(axes[k]) > 1 and k not in pooled}
            words = [f"{key}={value}" for key, value in chosen.items()]
            settings = load_settings(run_file, words)
            labels = [f"{key}={_label(key, value)}" for key, value in varied.items()]
            if folds:
                labels.append(f"fold={chosen['data.fold'][1:-1].replace(',', 'of')}")
            output = folder.expanduser().absolute() / ",".join(
                [name, *labels, f"seed={settings.seed}"]
            )
            settings = settings.model_copy(update={"output": output})
            points.append(Point(name, varied, run_file, [*words, f"output={output}"], settings))
    return list({point.settings.output: point for point in points}.values())


def _axes(overrides: Sequence[str]) -> dict[str, list[str]]:
    axes = {}
    for override in overrides:
        key, _, text = override.partition("=")
        if key in axes:
            raise InputError(f"{key} is given twice; list its values as {key}=A,B")
        is_one_path = key == "output" or (key in PATH_KEYS and Path(text).exists())
        axes[key] = [text] if is_one_path else list(dict.fromkeys(alternatives(text)))
        if "" in axes[key] and text:
            raise InputError(f"{override}: a value is empty; write `null` to clear the setting")
    return axes


def _named(run_files: Sequence[str]) -> dict[str, str | None]:
    named: dict[str, str | None] = {}
    for run_file in run_files:
        other = named.setdefault(Path(run_file).stem, run_file)
        if Path(str(other)).resolve() != Path(run_file).resolve():
            raise InputError(f"{other} and {run_file} have the same name; rename one")
    return named or {"run": None}


def _label(key: str, value: str) -> str:
    """A value as part of a folder's name. The digest keeps apart what the cleaning would merge."""
    if _PLAIN.fullmatch(value):
        return value
    shown = re.sub(r"[^\w.+-]+", "_", Path(value).name if key in PATH_KEYS else value, flags=re.A)
    digest = hashlib.sha256(value.encode(errors="surrogateescape")).hexdigest()[:6]
    return f"{shown.strip('_')[:24]}-{digest}"
