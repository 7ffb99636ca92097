"""What a training corpus was like, as arrays, and the refusal of text that is clearly unlike it.

Another domain changes words and frequencies, so no check rests on those. The checks concern the
conventions of a text: its script, its tokenisation, its tag sets, and which columns it fills.
"""

import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, OLDER_TAGS, UNIVERSAL_TAGS, Column, Corpus, strings
from aiparse_hpc.errors import SentenceError

Profile = dict[str, np.ndarray]
# Takes a mask over the distinct words, and the cause.
_Refuse = Callable[[np.ndarray, str], None]

_OVERRULE = "To go ahead all the same, add check_input=false"
# In fewer tokens, unusual values may be chance.
_ENOUGH_TOKENS = 10
# The words of a long text are judged by so many of its first tokens.
_SAMPLE_TOKENS = 10_000
# The marks that untokenised text leaves at the end of a word.
_MARKS = '.,;:!?)"”»。，、；：！？،؛؟।።'
# Tokenised text has fewer word types than this with a mark attached, such as abbreviations.
_MOST_ATTACHED_TYPES = 0.04
_LEAST_ATTACHED_TOKENS, _LEAST_ATTACHED_SHARE = 3, 0.02
_NEARLY_ALL = 0.8
_UNIVERSAL_TAGS = UNIVERSAL_TAGS - OLDER_TAGS | {MISSING}
# The shares of foreign tags that pass: in UPOS, whose tags are fixed; in any other tag set; and in
# FEATS, which vary between treebanks, or where nothing says how many tags training missed.
_FOREIGN_UNIVERSAL, _FOREIGN_TAGS, _FOREIGN_OTHERWISE = 0.02, 0.06, 0.5


def profile_of(train: Corpus, sources: dict[str, str]) -> Profile:
    """`sources` has the columns that a model reads as its values, and the main tags under "tag"."""
    names = [name for name in sources.values() if name != "form"]
    blanks = [_is_blank(train[name]) for name in names]
    runs = [np.diff(np.flatnonzero(~np.pad(blank, 1))).max() - 1 for blank in blanks]
    profile = {
        "input/columns": strings(names),
        "input/blank_runs": np.array(runs, np.int64),
        "input/tag_column": strings([sources["tag"]] if "tag" in sources else []),
    }
    for name, blank in zip(names, blanks, strict=True):
        profile[f"input/{name}/filled"] = np.array(1 - blank.mean())
        if name != "lemma":
            values = (part for value in train[name].values for part in _parts(name, value))
            profile[f"input/{name}/values"] = strings(dict.fromkeys(values))
            # The share of values seen once estimates that of new ones (Good 1953).
            novelty = np.count_nonzero(np.bincount(train[name].ids) == 1) / train.tokens
            profile[f"input/{name}/novelty"] = np.array(novelty)
    if lacks_words(train):
        return profile | {"input/form/blank": np.array(1)}
    return profile | profile_of_words(train["form"].values)


def profile_of_words(words: Sequence[str]) -> Profile:
    """The part of a profile that concerns FORM. A model's vocabulary is enough for it."""
    if not words:
        return {}
    marked = [word for word in words if word[-1] in _MARKS]
    attached = sorted({word.lower() for word in marked if _has_mark_attached(word)})
    is_tokenised = len(attached) < _MOST_ATTACHED_TYPES * len(words)
    marks = sorted(word for word in marked if len(word) == 1 and is_tokenised)
    scripts = set(map(_script, {word[0] for word in words})) - {""}
    return {
        "input/form/marks": strings(marks),
        "input/form/attached": strings(attached if is_tokenised else []),
        "input/form/longest": np.array(np.quantile(_lengths(words), 0.99, method="higher")),
        "input/form/scripts": strings(sorted(scripts)),
    }


def merged_profile(new: Profile, old: Profile) -> Profile:
    """The profile among `new`'s arrays, widened to pass whatever the one among `old`'s passes."""
    merged = {name: array for name, array in new.items() if name.startswith("input/")}
    same_columns = [*merged.get("input/columns", ())] == [*old.get("input/columns", ())]
    for name in merged.keys() & old.keys():
        kind = name.rpartition("/")[2]
        if kind in ("values", "attached", "scripts", "marks"):
            merged[name] = strings(dict.fromkeys([*old[name], *new[name]]))
        elif kind in ("longest", "novelty") or (kind == "blank_runs" and same_columns):
            merged[name] = np.asarray(np.maximum(old[name], new[name]))
        elif kind == "filled":
            merged[name] = np.asarray(np.minimum(old[name], new[name]))
    return merged


def count_blank_words(corpus: Corpus) -> int:
    return int(np.count_nonzero(_is_blank(corpus["form"])))


def lacks_words(corpus: Corpus) -> bool:
    """Whether nearly every FORM is `_`, as where a treebank's licence keeps its text apart."""
    return bool(_is_blank(corpus["form"]).mean() > _NEARLY_ALL)


def require_words(train: Corpus, alternative: str = "") -> None:
    refuse_blanks(_is_blank(train["form"]).mean(), alternative)


def refuse_blanks(share: float, alternative: str = "") -> None:
    """`share` of the training text's words are `_`."""
    if share > _NEARLY_ALL:
        raise SentenceError(
            "nearly every word (FORM) is `_`, so there are no words to learn from. Some treebanks "
            f"come without their text; merge it in as their README says{alternative}"
        )


@dataclass(frozen=True)
class InputCheck:
    """Applies whichever checks the arrays of `profile` allow, or none unless `enabled`.

    `remedy` says what to do, other than filling it in, about a column that the text lacks.
    """

    profile: Profile
    enabled: bool = True
    remedy: str | None = None
    # Whether the model's own segmenter made the tokens, so that the user cannot mend them.
    is_segmented: bool = False

    def verify(self, corpus: Corpus, columns: Iterable[str] = ()) -> None:
        """Check the words and these columns."""
        if self.enabled and len(corpus):
            try:
                self._check_columns(corpus, set(columns))
                if "input/form/marks" in self.profile:
                    self._check_words(corpus)
            except SentenceError as error:
                raise SentenceError(f"{error}. {_OVERRULE}", error.sentence) from None

    def as_trained(self, corpus: Corpus) -> Corpus:
        """A model that was trained without words must not be shown any."""
        if "input/form/blank" in self.profile:
            return corpus.with_columns(form=Column.blank(corpus.tokens))
        return corpus

    def _check_columns(self, corpus: Corpus, read: set[str]) -> None:
        names, longest = (self.profile.get(f"input/{key}", ()) for key in ("columns", "blank_runs"))
        runs = {name: int(run) for name, run in zip(names, longest, strict=True) if name in read}
        for name in runs.keys() & {*self.profile.get("input/tag_column", ())}:
            self._check_each_is_tagged(corpus, name, runs[name])
        if lacking := [name for name, run in runs.items() if self._lacks(corpus, name, run)]:
            usable = ",".join(["form", *(name for name in runs if name not in lacking)])
            raise SentenceError(
                f"the text lacks {' and '.join(map(str.upper, lacking))} in all or most rows, "
                "unlike the training data. Fill that in, or "
                f"{self.remedy or f'train a model with columns=[{usable}]'}"
            )
        for name in runs:
            self._check_tag_set(corpus, name)

    def _check_each_is_tagged(self, corpus: Corpus, name: str, run: int) -> None:
        blanks = np.add.reduceat(_is_blank(corpus[name]), corpus.offsets[:-1], dtype=int)
        untagged = (blanks > run) & ((blanks == corpus.lengths) | (run == 0))
        if untagged.any():
            raise SentenceError(
                f"this sentence lacks {name.upper()} tags, which the model needs. "
                f"Tag the text, or {self.remedy or 'train a model with tags=predicted'}",
                int(untagged.argmax()),
            )

    def _lacks(self, corpus: Corpus, name: str, run: int) -> bool:
        """`run` is the longest run of `_` in training, by which a short text may be blank too."""
        if corpus.tokens <= 2 * run + _ENOUGH_TOKENS:
            return run == 0 and corpus[name].is_missing
        usual = float(self.profile.get(f"input/{name}/filled", 1 / (run + 1)))
        return bool(1 - _is_blank(corpus[name]).mean() < max(usual / 4, usual - 0.5))

    def _check_tag_set(self, corpus: Corpus, name: str) -> None:
        tags = self.profile.get(f"input/{name}/values")
        if tags is None and name in self.profile["input/tag_column"]:
            tags = self.profile["input/tags"]  # All that format 1 holds.
        if tags is None:
            return
        known, column = {*tags, MISSING}, corpus[name]
        counted = int(np.count_nonzero(~_is_blank(column)))
        if name == "upos" and known <= _UNIVERSAL_TAGS:
            known, most = {*_UNIVERSAL_TAGS}, _FOREIGN_UNIVERSAL * counted
        else:
            # Corpora with one tag set still spell the tags of punctuation in many ways.
            known |= {tag for tag in column.values if not any(map(str.isalnum, tag))}
            novelty = self.profile.get(f"input/{name}/novelty")
            share = _FOREIGN_OTHERWISE if novelty is None or name == "feats" else _FOREIGN_TAGS
            most = (share + 2 * float(novelty or 0)) * counted + math.sqrt(counted)
            most = max(most, _ENOUGH_TOKENS - 1)
        is_foreign = np.array([known.isdisjoint(_parts(name, v)) for v in column.values])
        if (count := np.count_nonzero(is_foreign[column.ids])) > most:
            raise _refusal(
                corpus,
                is_foreign[column.ids],
                f"{count / counted:.0%} of the {name.upper()} tags, such as "
                f"{_commonest(column, is_foreign)}, are not in the model's tag set "
                f"({' '.join(tags[:5])} ...). Tag the text as the training data was, or "
                f"{self.remedy or 'train a model with tags=predicted'}",
            )

    def _check_words(self, corpus: Corpus) -> None:
        forms = corpus["form"].first(_SAMPLE_TOKENS)
        counts = np.bincount(forms.ids, minlength=len(forms.values))

        def refuse(marked: np.ndarray, cause: str) -> None:
            cause = cause.format(examples=_commonest(forms, marked))
            raise _refusal(corpus, marked[forms.ids], cause)

        if not self.is_segmented:
            if len(forms.ids) >= _ENOUGH_TOKENS and lacks_words(corpus):
                raise SentenceError(
                    "nearly every word (FORM) is `_`, but the model reads the words"
                )
            self._check_tokens(forms, counts, refuse)
        self._check_script(forms, counts, refuse)

    def _check_tokens(self, forms: Column, counts: np.ndarray, refuse: _Refuse) -> None:
        attached, apart = self._marks_in(forms.values)
        least = max(_LEAST_ATTACHED_TOKENS, _LEAST_ATTACHED_SHARE * len(forms.ids))
        if counts[attached].sum() >= max(least, 3 * counts[apart].sum()):
            refuse(
                attached,
                "the text is not tokenised: its punctuation is attached to words, as in "
                "{examples}, but stood apart in the training data. Put spaces between all tokens",
            )
        is_long = _lengths(forms.values) > self.profile["input/form/longest"]
        if counts[is_long].sum() >= max(_ENOUGH_TOKENS, _NEARLY_ALL * len(forms.ids)):
            refuse(
                is_long,
                "the text is not tokenised: its tokens, such as {examples}, are far longer than "
                "the words of the training data. Put spaces between all tokens",
            )

    def _check_script(self, forms: Column, counts: np.ndarray, refuse: _Refuse) -> None:
        scripts = self.profile["input/form/scripts"].tolist()
        initials = Column.of([form[0] for form in forms.values])
        own = strings(map(_script, initials.values))
        is_word, is_known = (own != "")[initials.ids], np.isin(own, scripts)[initials.ids]
        is_foreign = is_word & ~is_known
        least = max(3 * _ENOUGH_TOKENS, _NEARLY_ALL * counts[is_word].sum())
        if scripts and counts[is_foreign].sum() >= least:
            refuse(
                is_foreign,
                "the words, such as {examples}, are in a script that the training data lacked. "
                "Use a model of the text's language",
            )

    def _marks_in(self, forms: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Of the marks that stood apart in training: the forms that end in one, or are one."""
        marks = {*self.profile["input/form/marks"]}
        usual = {*self.profile["input/form/attached"]}
        attached, apart = np.zeros((2, len(forms)), bool)
        for number, form in enumerate(forms):
            if form[-1] in marks:
                attached[number] = _has_mark_attached(form) and form.lower() not in usual
                apart[number] = not form.rstrip(_MARKS)
        return attached, apart


def _is_blank(column: Column) -> np.ndarray:
    return column.ids == (column.values.index(MISSING) if MISSING in column.values else -1)


def _parts(name: str, value: str) -> list[str]:
    return value.split("|") if name == "feats" else [value]


def _lengths(words: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(len, words), int, len(words))


def _has_mark_attached(form: str) -> bool:
    """Initials, ordinal numbers and abbreviations such as `e.g.` do not count."""
    word = form.rstrip(_MARKS)
    return len(word) > 1 and "." not in word and unicodedata.category(word[-1])[0] in "LM"


def _script(character: str) -> str:
    """Unicode begins a letter's name with its script. Other characters have none."""
    return unicodedata.name(character, "").partition(" ")[0] if character.isalpha() else ""


def _commonest(column: Column, among: np.ndarray) -> str:
    counts = np.bincount(column.ids, minlength=len(among)) * among
    order = np.argsort(-counts, stable=True)[: min(3, np.count_nonzero(counts))]
    return ", ".join(f"`{column.values[value][:30]}`" for value in order)


def _refusal(corpus: Corpus, is_wrong: np.ndarray, cause: str) -> SentenceError:
    """The error points to the sentence of the first wrong token."""
    return SentenceError(cause, corpus.sentence_of(int(is_wrong.argmax())))
