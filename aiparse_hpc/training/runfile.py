"""From a run file and overrides to checked settings."""

import difflib
import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from aiparse_hpc.corpus.formats.lines import read_lines
from aiparse_hpc.errors import InputError, nearest, refuse
from aiparse_hpc.files import expanded
from aiparse_hpc.interfaces.settings import FREE_KEYS, PATH_KEYS, RunSettings
from aiparse_hpc.sample.starter import shipped_folder
from aiparse_hpc.training.table import MODELS, recipe_class

log = logging.getLogger(__name__)

Run = str | os.PathLike[str] | Mapping[str, Any] | None
Overrides = Sequence[str] | Mapping[str, Any]

# The variables that paths have named so far, which a job has to take from its submitter.
VARIABLES_IN_PATHS: set[str] = set()

_NULLS = ("", "~", "null", "Null", "NULL")
# These describe a model, and not only the files that it was trained on.
_INHERITED_DATA = ("data.tags", "data.normalise")
# A slip of one letter in four leaves this much. Below it, a hint names an unrelated key.
_LEAST_LIKENESS = 0.75
_COMMAND_LINE = "command line"
# A no-break space where YAML wants a space, as text that is copied from a web page has.
_PASTED_SPACE = re.compile(r"(?<![^\s:,-])\xa0|\xa0(?![^\s#])")


@dataclass(frozen=True)
class _Entry:
    value: Any
    origin: str
    # `key:` and nothing more. That clears a setting, but leaves a section as it was.
    is_bare: bool = False


# By dotted key. A later entry replaces an earlier one, and None clears a key or a whole section.
_Entries = dict[str, _Entry]


def load_settings(run: Run, overrides: Overrides = ()) -> RunSettings:
    if run is None or isinstance(run, Mapping):
        entries, name = _with_parents(_from_mapping(run or {}, "settings"), Path(), ()), None
    else:
        entries, name = _from_run_file(_expanded(run, "run file", typed=True)), Path(run).stem
    changes = _anchored(_from_overrides(overrides), Path(), typed=True)
    if "model" in entries and "model" in changes:
        # Trying another model on a run file leaves out the sections of the first.
        old, new = (set(map(_top, setting_keys(_schema(found)))) for found in (entries, changes))
        entries = {key: entry for key, entry in entries.items() if _top(key) not in old - new}
    entries = _over_start(_merged(entries, changes))
    schema = _schema(entries)
    folder = Path("runs", name or entries["model"].value.lower()).absolute()
    if "output" not in entries or entries["output"].value is None:
        entries["output"] = _Entry(folder, "default")
    settings = _validated(schema, entries)
    for key in ("init", "teacher"):
        run = getattr(settings, key, None)
        if run and settings.output == (run if run.is_dir() else run.parent):
            raise InputError(f"{key}: {run} must stay as it is, so set another `output`")
    return settings


def _top(key: str) -> str:
    """A key's section, with its dot; or else the key, which may be another model's section."""
    return "".join(key.partition(".")[:2])


def _over_start(entries: _Entries) -> _Entries:
    """The settings of the model that `init` names are the defaults, but for those of its run."""
    init = entries.get("init")
    if not init or init.value is None:
        return entries
    from aiparse_hpc.training.folder import read_settings

    try:
        stored = read_settings(Path(str(init.value)))
    except InputError as error:
        raise InputError(f"{init.origin}: init: {error}") from None
    model, recipe = stored["model"], recipe_class(stored["model"])
    if "init" not in recipe.schema.model_fields:
        raise InputError(f"{init.origin}: init: training cannot go on from a {model} model")
    if "model" in entries and str(entries["model"].value).lower() != model:
        raise InputError(f"{init.origin}: init is a {model} model, so `model` must be that too")
    own = (*FREE_KEYS, *recipe.machine_keys)
    defaults = {
        key: entry
        for key, entry in _from_mapping(stored, "the settings of init").items()
        if key in _INHERITED_DATA or not (key in own or key.startswith("data."))
    }
    return _merged(defaults, entries)


def override_stored(stored: Mapping[str, Any], overrides: Overrides) -> RunSettings:
    """A trained model's settings, with changes to those that prediction may alter."""
    entries, changes = _from_mapping(stored, "stored settings"), _from_overrides(overrides)
    schema = _schema(entries)
    recipe = recipe_class(stored["model"])
    entries = {key: entry for key, entry in entries.items() if key not in recipe.machine_keys}
    allowed = recipe.prediction_keys
    if fixed := [key for key in changes if key not in allowed]:
        choice = f"only {', '.join(allowed)} can" if allowed else "no setting of this model can"
        raise InputError(f"{', '.join(fixed)} cannot change after training; {choice}")
    if stored.get("tokens") != "predicted" and any(k.startswith("segmenter.") for k in changes):
        raise InputError("this model has no segmenter; train one with tokens=predicted")
    return _validated(schema, _merged(entries, changes))


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        is_section = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_section else {f"{prefix}{key}": value}
    return flat


def _from_mapping(settings: Mapping[str, Any], origin: str) -> _Entries:
    return {key: _Entry(value, origin) for key, value in flatten(settings).items()}


def _from_run_file(path: Path) -> _Entries:
    """A bare name that is no file here means the one in jobs/, or else the shipped one."""
    if path.is_file() or len(path.parts) != 1:
        return _from_file(path, ())
    own, name = Path("jobs").absolute(), path if path.suffix else path.with_suffix(".yaml")
    if (own / name).is_file():
        log.info(f"run file: {own / name}")
        return _from_file(own / name, ())
    if (shipped := shipped_folder("jobs") / name).is_file():
        log.info(f"run file: the shipped {name}, as there is none in {own}")
        return _from_file(shipped, (), own)
    return _from_file(path, ())


def _from_file(path: Path, children: tuple[Path, ...], home: Path | None = None) -> _Entries:
    """With a `home`, data paths are read as if the file and its parents stood there."""
    if path.resolve() in children:
        raise InputError(f"{path} extends itself")
    text = "\n".join(line for block in read_lines(path) for line in block.lines)
    text = _PASTED_SPACE.sub(" ", text)
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}:{mark.line + 1}" if mark else path
        raise InputError(f"{where}: not valid YAML: {getattr(error, 'problem', error)}") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}: a run file holds `key: value` lines, such as `model: hmm`")
    entries = _from_node(root, "", lambda node: f"{path}:{node.start_mark.line + 1}")
    return _with_parents(entries, path.resolve().parent, (*children, path.resolve()), home)


def _with_parents(
    entries: _Entries, folder: Path, children: tuple[Path, ...], home: Path | None = None
) -> _Entries:
    parent = entries.pop("extends", None)
    inherited = {}
    if parent and parent.value is not None:
        path = folder / _expanded(parent.value, f"{parent.origin}: extends")
        if not path.is_file():
            raise InputError(f"{parent.origin}: extends: {path} does not exist")
        inherited = _from_file(path, children, home)
    return _merged(inherited, _anchored(entries, home or folder))


def _from_node(node: yaml.Node, key: str, locate: Any) -> _Entries:
    """Scalars stay text until their setting's type is known: YAML misreads 48:00:00 and 08."""
    if key.count(".") > 8:
        raise InputError(f"{locate(node)}: {key} is nested too deeply")
    if not isinstance(node, yaml.MappingNode):
        return {key: _Entry(_value(node, key, locate), locate(node), node.value == "")}
    entries: _Entries = {}
    seen = set()
    for name, child in node.value:
        child_key = f"{key}.{name.value}" if key else str(name.value)
        found = _from_node(child, child_key, locate)
        if child_key in seen or found.keys() & entries.keys():
            raise InputError(f"{locate(name)}: {child_key} is set twice")
        seen.add(child_key)
        entries |= found
    return entries


def _value(node: yaml.Node, key: str, locate: Any) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return None if node.style is None and node.value in _NULLS else node.value
    if not all(isinstance(item, yaml.ScalarNode) for item in node.value):
        raise InputError(f"{locate(node)}: {key}: a list holds plain values only")
    return [item.value for item in node.value]


def _from_overrides(overrides: Overrides) -> _Entries:
    if isinstance(overrides, Mapping):
        return _from_mapping(overrides, "overrides")
    entries: _Entries = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not key or not equals:
            raise InputError(f"{override}: an override is written key=value")
        # Only lists, sections and quoted text are YAML, so a path may hold `#`, `:` or `*`.
        if text[:1] + text[-1:] in ("[]", "{}", '""', "''"):
            try:
                node = yaml.compose(text, yaml.BaseLoader)
            except yaml.YAMLError:
                raise InputError(f"{override}: the value is not valid YAML") from None
            assert node
            entries |= _from_node(node, key, lambda _: _COMMAND_LINE)
        else:
            entries[key] = _Entry(None if text in _NULLS else text, _COMMAND_LINE)
    return entries


def _anchored(entries: _Entries, folder: Path, typed: bool = False) -> _Entries:
    """Make paths absolute, as seen from `folder`."""

    def anchor(value: Any, where: str) -> Any:
        if isinstance(value, list | tuple):
            return [anchor(item, where) for item in value]
        if isinstance(value, str | os.PathLike):
            path = folder.resolve() / _expanded(value, where, typed)
            # Only the file system knows where `..` leads after a link.
            return str(path.resolve() if ".." in path.parts else path)
        return value

    def is_path(key: str, value: Any) -> bool:
        """An encoder's name is one on the hub, unless it looks like a folder's or is one."""
        if key != "encoder.name" or not isinstance(value, str | os.PathLike):
            return key in PATH_KEYS
        return str(value).startswith((".", "/", "~", "$")) or (folder / value).is_dir()

    return entries | {
        key: _Entry(anchor(entry.value, f"{entry.origin}: {key}"), entry.origin)
        for key, entry in entries.items()
        if is_path(key, entry.value)
    }


def _expanded(value: Any, where: str, typed: bool = False) -> Path:
    VARIABLES_IN_PATHS.update(re.findall(r"\$\{?(\w+)", str(value)))
    try:
        return expanded(str(value), typed)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _merged(base: _Entries, changes: _Entries) -> _Entries:
    merged = dict(base)
    for key, entry in changes.items():
        related = [k for k in merged if f"{k}.".startswith(f"{key}.") or key.startswith(f"{k}.")]
        if entry.is_bare and any(k.startswith(f"{key}.") for k in related):
            continue
        for old in related:
            del merged[old]
        merged[key] = entry
    return merged


def _schema(entries: _Entries) -> type[RunSettings]:
    entry = entries.get("model")
    if entry is None or entry.value is None:
        alike = difflib.get_close_matches("model", entries.keys() - {"model"}, n=1)
        hint = f" (is {alike[0]} a misspelling of it?)" if alike else ""
        raise InputError(f"model is not set{hint}; choose one of {', '.join(MODELS)}")
    name = str(entry.value).lower()
    if name not in MODELS:
        raise InputError(
            f"{entry.origin}: there is no model {entry.value!r}; did you mean "
            f"{nearest(name, MODELS)}? The models are {', '.join(MODELS)}"
        )
    return recipe_class(name).schema


def setting_keys(schema: type[BaseModel], prefix: str = "") -> dict[str, Any]:
    """Every dotted key of a schema, with its pydantic field."""
    keys: dict[str, Any] = {}
    for name, field in schema.model_fields.items():
        section = field.annotation
        if isinstance(section, type) and issubclass(section, BaseModel):
            keys |= setting_keys(section, f"{prefix}{name}.")
        else:
            keys[prefix + name] = field
    return keys


def _validated(schema: type[RunSettings], entries: _Entries) -> RunSettings:
    valid = setting_keys(schema)
    sections = {key[:end] for key in valid for end, letter in enumerate(key) if letter == "."}
    problems = []
    nested: dict[str, Any] = {"data": {}}
    for key, entry in entries.items():
        if key in sections and entry.value is not None:
            example = next(name for name in valid if name.startswith(f"{key}."))
            problems.append(f"{entry.origin}: {key} is a section; set its keys, such as {example}")
        elif key not in valid and key not in sections:
            if entry.value is not None or not _owners(key):
                problems.append(f"{entry.origin}: {_describe_unknown(key, valid)}")
        elif entry.value is not None:
            *path, leaf = key.split(".")
            section = nested
            for name in path:
                section = section.setdefault(name, {})
            section[leaf] = entry.value
    refuse(problems)
    try:
        return schema.model_validate(nested)
    except ValidationError as error:
        problems = [_describe_invalid(detail, entries) for detail in error.errors()]
        raise InputError(*dict.fromkeys(problems)) from None


def _owners(key: str) -> list[str]:
    """The models that have this key or section."""
    return [
        model
        for model in MODELS
        if any(f"{k}.".startswith(f"{key}.") for k in setting_keys(recipe_class(model).schema))
    ]


def _describe_unknown(key: str, valid: Mapping[str, Any]) -> str:
    if owners := _owners(key):
        return f"{key} is a setting of {' and '.join(owners)}, not of this model"
    leaves = {name: name.rpartition(".")[2] for name in valid}
    like = partial(difflib.get_close_matches, n=1, cutoff=_LEAST_LIKENESS)
    leaf = like(key.rpartition(".")[2], {*leaves.values()})
    moved = [name for name in valid if [leaves[name]] == leaf]
    alike = moved if leaf == [key.rpartition(".")[2]] else like(key, valid) or moved
    hint = f"did you mean {' or '.join(alike)}?" if alike else "docs/settings.md lists the keys"
    return f"unknown key {key}; {hint}"


def _describe_invalid(detail: Mapping[str, Any], entries: _Entries) -> str:
    location = ".".join(map(str, detail["loc"]))
    if detail["type"] == "missing":
        return f"{location} is not set; add it to the run file, or pass {location}=VALUE"
    reason = detail["msg"].removeprefix("Value error, ")
    reason = reason[0].lower() + reason[1:]
    key = next((key for key in entries if f"{location}.".startswith(f"{key}.")), None)
    if key is None:
        return f"{location}: {reason}" if location else reason
    return f"{entries[key].origin}: {key}={detail['input']}: {reason}"
