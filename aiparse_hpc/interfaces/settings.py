"""The settings that every run has."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from aiparse_hpc.corpus.formats.names import check_format
from aiparse_hpc.corpus.paths import check_encoding, parse_sections
from aiparse_hpc.corpus.splits import splits_of
from aiparse_hpc.settings import AnyCase, OneOrMore, Section, split_commas

# Made absolute as they are read. Resuming compares the files' contents, not these names.
INPUT_KEYS = (
    *("data.train", "data.dev", "data.gold", "data.vectors", "data.parameters"),
    *("data.test", "data.test_gold", "data.focus", "data.segmented", "data.classes", "data.raw"),
    *("init", "teacher"),
)
PATH_KEYS = (*INPUT_KEYS, "output")
# These cannot change the model, so they may differ when a run resumes.
FREE_KEYS = (
    *(
        *PATH_KEYS,
        "data.encoding",
        "data.format",
        "data.normalise",
        "data.overlap",
        "data.skip_bad",
        "data.test_sections",
    ),
    *("walltime", "checkpoint.every", "checkpoint.snapshots"),
)

_CLOCK = re.compile(r"(?:(?:([0-9]+)-)?([0-9]+):)?([0-9]+):([0-9]+)")
_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse_duration(value: Any) -> float:
    """Seconds from `[[D-]HH:]MM:SS`, as PBS and Slurm read it, from `90m`, or from a number."""
    text = str(value).strip().lower()
    if clock := _CLOCK.fullmatch(text):
        parts = zip(clock.groups("0"), _UNIT_SECONDS.values(), strict=True)
        return float(sum(int(count) * seconds for count, seconds in parts))
    try:
        return float(text[:-1]) * _UNIT_SECONDS[text[-1]] if text[-1:].isalpha() else float(text)
    except (KeyError, ValueError):
        raise ValueError("give a duration as HH:MM:SS, as seconds, or as 90m or 48h") from None


def _sections(value: Any) -> list[int]:
    return parse_sections(",".join(map(str, value)) if isinstance(value, list) else str(value))


def _format(value: Any) -> str:
    return check_format(",".join(value) if isinstance(value, list) else str(value))


Duration = Annotated[float, BeforeValidator(parse_duration)]
Paths = Annotated[OneOrMore[Path], Field(min_length=1)]
Sections = Annotated[list[int], BeforeValidator(_sections)]


class DataSettings(Section):
    train: Paths
    """The training text or treebank: a file, a glob, a list, or a folder. `.gz` is fine."""
    sections: Sections | None = None
    """The numbered subfolders of `data.train` to read: `02-21` (21 included), `0,23` or `22`."""
    limit: int | None = Field(None, ge=1)
    """Use only so many training sentences: the first, unless `data.sample` is set."""
    encoding: Annotated[str, AfterValidator(check_encoding)] = "utf-8"
    """The encoding of the data files."""
    format: Annotated[str, BeforeValidator(_format)] | None = None
    """The format of the corpora, if their first lines mislead; or their columns, as `form,xpos`."""
    normalise: bool = True
    """Read spellings that Unicode calls equal as one (NFC)."""
    skip_bad: bool = False
    """Leave out and count the sentences that are malformed or too long, instead of stopping."""


class HeldOutSettings(DataSettings):
    dev: Paths | None = None
    """A held-out treebank, by default a UD folder's own. It chooses the best epoch or, for
    `charniak`, the back-off weights."""
    dev_sections: Sections | None = None
    """The numbered subfolders of `data.dev` to read, or of `data.train` if that is not given."""
    test: Paths | None = None
    """A treebank that is scored once, when training ends, and never steers it. A UD folder stands
    for its test file."""
    test_sections: Sections | None = None
    """The numbered subfolders of `data.test` to read, or of `data.train` if that is not given."""
    fold: Annotated[tuple[int, int], BeforeValidator(split_commas)] | None = None
    """`[k, K]` holds out the k-th of K parts of `data.train` as the test set."""
    sample: bool = False
    """`data.limit` takes a random sample, by `seed`."""
    weights: OneOrMore[Annotated[float, Field(ge=0.001, le=1000)]] | None = None
    """How much a sentence counts, for each entry of `data.train`. Only the ratios matter."""
    segmented: Paths | None = None
    """CoNLL-U with `# text` or SpaceAfter for the segmenter, if `data.train` has neither."""
    overlap: bool = False
    """Dev or test is meant to overlap the training data: hold nothing out, and accept shared
    sentences."""

    @model_validator(mode="after")
    def _check_division(self) -> Self:
        if self.weights and len(self.weights) != len(self.train):
            raise ValueError(f"give one of data.weights for each of the {len(self.train)} corpora")
        if self.fold and not (1 <= self.fold[0] <= self.fold[1] and self.fold[1] > 1):
            raise ValueError("data.fold is [k, K], with K at least 2 and k from 1 to K")
        if self.fold and (self.test or self.test_sections):
            raise ValueError("data.fold makes its own test set, so clear data.test")
        return self

    @property
    def held_out(self) -> dict[str, tuple[list[Path], list[int] | None]]:
        """The paths and the sections of dev and test, where there are any."""
        test = self.test or (self.train if self.test_sections else None)
        named = [("data.dev", self.dev_paths, self.dev_sections)]
        named += [("data.test", test, self.test_sections)]
        return {key: (paths, sections) for key, paths, sections in named if paths}

    @property
    def dev_paths(self) -> list[Path] | None:
        """Without a setting, those folders of `train` that have a dev file."""
        if self.dev or self.dev_sections:
            return self.dev or self.train
        folders = [] if self.sections else self.train
        return [folder for folder in folders if "dev" in splits_of(folder)] or None


class CheckpointSettings(Section):
    every: Duration = Field(120, ge=0)
    """Seconds between checkpoints; 0 writes one after every step."""
    snapshots: bool = False
    """Also keep the checkpoint of every iteration or epoch, under `snapshots/`."""


class RunSettings(Section):
    model: AnyCase[str]
    """The model to train."""
    data: DataSettings
    output: Path
    """The run folder. By default `runs/<name of the run file>`, under the current folder."""
    seed: int = Field(1, ge=0, lt=2**63)
    """The seed of every random choice."""
    walltime: Duration | None = Field(None, gt=0)
    """Stop with a checkpoint before this much time has passed: `48:00:00`, `90m`, or seconds."""
    check_input: bool = True
    """Refuse text that clearly differs in kind from the training data, such as untokenised text or
    another tag set. It is not stored: `aiparse predict` checks unless it is given this key."""
    checkpoint: CheckpointSettings = Field(default_factory=CheckpointSettings)
