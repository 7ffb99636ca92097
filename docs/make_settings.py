"""Writes settings.md from the settings' declarations. Run by `make settings`."""

import ast
import functools
import inspect
import json
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin

from aiparse_hpc.interfaces.settings import RunSettings
from aiparse_hpc.settings import Section
from aiparse_hpc.training.runfile import setting_keys
from aiparse_hpc.training.table import MODELS, recipe_class

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Run-file reference

[Runs](runs.md) explains how to write these. `make settings` generates this page from the code.
"""


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    parts = get_args(annotation)[: 1 if get_origin(annotation) is Annotated else None]
    return [choice for part in parts for choice in choices(part)]


@functools.cache
def docstrings(section):
    """By field, in this class alone. Pydantic could read them, but at the start of each command."""
    body = ast.parse(inspect.getsource(section)).body[0].body
    return {
        field.target.id: following.value.value
        for field, following in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr)
    }


def help_for(schema, key):
    name, _, rest = key.partition(".")
    if rest:
        return help_for(schema.model_fields[name].annotation, rest)
    owners = (docstrings(owner) for owner in schema.__mro__ if issubclass(owner, Section))
    return next(texts[name] for texts in owners if name in texts)


def row(schema, key, field):
    default = "" if field.is_required() or field.default is None else json.dumps(field.default)
    default = default.replace('"', "").removesuffix(".0")
    meaning = " ".join(help_for(schema, key).split())
    if not all(f"`{name}`" in meaning for name in choices(field.annotation)):
        meaning += f" Choices: {', '.join(f'`{name}`' for name in choices(field.annotation))}."
    return f"| `{key}` | {default and f'`{default}`'} | {meaning} |\n"


def page():
    common = setting_keys(RunSettings)
    families = {}
    for model in MODELS:
        families.setdefault(recipe_class(model).schema, []).append(f"`{model}`")
    tables = {"Every model": [row(RunSettings, *item) for item in common.items()]}
    for schema, models in families.items():
        tables[", ".join(models)] = [
            row(schema, k, f) for k, f in setting_keys(schema).items() if k not in common
        ]
    return INTRODUCTION + "".join(
        f"\n## {title}\n\n| Key | Default | Meaning |\n|---|---|---|\n" + "".join(rows)
        for title, rows in tables.items()
    )


if __name__ == "__main__":
    PAGE.write_text(page())
