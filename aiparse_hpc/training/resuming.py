"""Whether a run folder's contents may be continued with the present settings and data."""

import logging
from pathlib import Path
from typing import Any

from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.recipe import Data, Recipe
from aiparse_hpc.interfaces.settings import RunSettings
from aiparse_hpc.parallel.world import World
from aiparse_hpc.training import checkpoint
from aiparse_hpc.training.checkpoint import DamagedFile, Saved
from aiparse_hpc.training.folder import CHECKPOINT, MODEL, PREVIOUS, RunFolder, read_metrics
from aiparse_hpc.training.runfile import flatten, override_stored

log = logging.getLogger(__name__)

_ADVICE = "Set another `output`, or pass --overwrite to start afresh."
_EARLIER_DEFAULTS = {
    ("data", "normalise"): False,
    ("data", "overlap"): True,
    ("data", "several_roots"): False,
    ("data", "calibrate"): False,
    ("tagger", "method"): "chain",
    ("tagger", "epochs"): 8,
    ("crf", "theta_spread"): 1.0,
    ("encoder", "pooling"): "first",
    ("encoder", "least_epochs"): 4,
    ("dropout", "masking"): 0,
    ("network", "distances"): False,
    ("network", "valency"): 0,
}


def as_begun(settings: RunSettings) -> RunSettings:
    """A run that began under an earlier default keeps it, unless the user sets that key."""
    stored = flatten(_header(settings.output).get("settings", {}))
    for (name, key), value in _EARLIER_DEFAULTS.items():
        section = getattr(settings, name, None)
        if not section or not hasattr(section, key) or key in section.model_fields_set:
            continue
        if stored.get(f"{name}.{key}") == value:
            settings = settings.model_copy(update={name: section.model_copy(update={key: value})})
    is_chain = (
        stored.get("model") == settings.model == "tagger" and stored["tagger.method"] == "chain"
    )
    if is_chain and "columns" not in settings.model_fields_set:
        return settings.model_copy(update={"columns": stored["columns"]})
    return settings


def as_recorded(world: World, folder: Path, data: Data) -> Data:
    """A run that began while every rank held its large text keeps the fingerprints of that time."""
    recorded = world.on_root(lambda: _header(folder).get("data", {}))
    return {
        key: value.known_by(world, recorded.get(key, "")) if isinstance(value, TextShare) else value
        for key, value in data.items()
    }


def _header(folder: Path) -> dict[str, Any]:
    paths = (folder / name for name in (CHECKPOINT, PREVIOUS, MODEL))
    headers = (checkpoint.read_header(path) for path in paths if path.is_file())
    return next(filter(None, headers), {})


def starting_point(folder: RunFolder, fresh: Saved, recipe: Recipe[Any]) -> Saved | None:
    """Where training starts: `fresh`, a checkpoint, or None if the run is already finished."""
    saved = folder.latest()
    model = _read_model(folder, needed=saved is None)
    if saved is None:
        if model is None:
            return fresh
        if raised := check_unchanged(folder.path, model, fresh, recipe):
            raise InputError(
                f"{folder.path} has no checkpoint left, so {raised[0]} cannot change. {_ADVICE}"
            )
        return None
    raised = check_unchanged(folder.path, saved, fresh, recipe)
    finished = read_metrics(folder.path).get("status") == "finished"
    if model and not check_unchanged(folder.path, model, fresh, recipe) and finished:
        return None
    for key in raised:
        is_limit = key not in recipe.scored_keys
        log.info(f"{key} is {f'raised to {flatten(fresh.settings)[key]}' if is_limit else 'new'}")
    saved.settings, saved.data = fresh.settings, fresh.data
    return saved


def _read_model(folder: RunFolder, needed: bool) -> Saved | None:
    try:
        return checkpoint.read(folder.path / MODEL) if (folder.path / MODEL).exists() else None
    except DamagedFile as error:
        if needed:
            raise InputError(f"{error}. {_ADVICE}") from None
        return None  # The checkpoint writes it again.


def check_unchanged(folder: Path, old: Saved, new: Saved, recipe: Recipe[Any]) -> list[str]:
    """Refuse any change that would alter the model, and return the keys that reopen the run:
    raised limits, and data to score."""
    # Passing through the schema gives settings newer than the checkpoint their defaults.
    before = flatten(override_stored(old.settings, ()).model_dump(mode="json"))
    after = flatten(new.settings)
    keys = ["model"] if before["model"] != after["model"] else list(before | after)
    changed = [key for key in keys if not recipe.is_free(key) and before.get(key) != after.get(key)]
    open_limits = [key for plan in recipe.stages()[len(old.trained) - 1 :] for key in plan.limits]
    raised = [key for key in changed if key in open_limits and _is_higher(after[key], before[key])]
    changes = [
        f"{key} was {_show(before.get(key))}, and is now {_show(after.get(key))}"
        for key in changed
        if key not in raised
    ]
    if keys != ["model"]:
        raised += [
            k for k in recipe.scored_keys if new.data.get(k, old.data.get(k)) != old.data.get(k)
        ]
        changes += [
            f"{key} was {old.data.get(key, 'not set')}, and is now {new.data.get(key, 'not set')}"
            for key in old.data | new.data
            if old.data.get(key) != new.data.get(key) and key not in recipe.scored_keys
        ]
    if changes:
        heading = f"{folder} holds a run with other settings or data:"
        raise InputError("\n  ".join([heading, *changes]) + f"\n{_ADVICE}")
    return raised


def _is_higher(new: Any, old: Any) -> bool:
    return old is not None and (new is None or new > old)


def _show(value: Any) -> str:
    return "not set" if value is None else str(value)
