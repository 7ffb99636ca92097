"""The scores of one output or of several, as JSON and as tables."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from aiparse_hpc.errors import InputError, nearest
from aiparse_hpc.interfaces.tables import Fixed, Style, Table, escape, render
from aiparse_hpc.scoring.conll18 import DETAILS, MORPHOLOGY, SEGMENTATION
from aiparse_hpc.scoring.findings import Breakdown, Findings
from aiparse_hpc.scoring.resampling import differences

_MOST_CONFUSIONS = 10
# No output may share its name with another column.
_HEADINGS = ("score", "gold", "predicted", "difference", "95% from", "to", "p_value", "analysis")


class Evaluation(dict[str, Any]):
    """A dict that shows as tables in Jupyter. The first of its `tables` has the scores."""

    tables: list[Table]
    # Where and why each sentence that could not be scored was left out.
    faults: list[str]

    def render(self, style: Style = "text") -> str:
        """All tables as `text`, `markdown`, `latex` or `csv`."""
        first, *others = self.tables
        if style != "text" or len(first.columns) > 2:
            return render(self.tables, style)
        lines = (f"{name:<16}{value:>8}" for name, value in first.cells()[1:])
        return "\n\n".join(["\n".join(lines), *map(str, others)])

    def _repr_html_(self) -> str:
        parts = (f"<p><b>{escape(t.title)}</b></p>{t._repr_html_()}" for t in self.tables)
        return f"<div>{''.join(parts)}</div>"


class Request(NamedTuple):
    # The scores wanted, if not all, and the aspects to analyse.
    scores: Sequence[str]
    by: Sequence[str]
    resamples: int
    seed: int

    def chosen(self, available: Collection[str], hidden: Collection[str] = ()) -> list[str]:
        """What is `hidden` is shown on request only."""
        for name in (name for name in self.scores if name not in available):
            raise InputError(f"there is no score {name}; did you mean {nearest(name, available)}?")
        return [*self.scores] or [name for name in available if name not in hidden]


def evaluation_of(
    findings: Sequence[Findings], names: Sequence[str], request: Request
) -> Evaluation:
    first, names = findings[0], _distinct(names, taken=[*_HEADINGS, *request.by])
    if len(findings) == 1:
        scores = first.scores()
        evaluation = Evaluation({name: scores[name] for name in request.chosen(scores)})
        evaluation.tables = [_score_table(scores, request)]
    else:
        pairs = {
            name: _comparison([first, other], [names[0], name], request)
            for name, other in zip(names[1:], findings[1:], strict=True)
        }
        evaluation = Evaluation(pairs[names[1]] if len(pairs) == 1 else pairs)
        evaluation.tables = [_comparison_table(one, names[0], name) for name, one in pairs.items()]
    if request.by:
        tables = list(_analysis_tables(findings, names, request))
        evaluation["analysis"] = {table.title: table.records() for table in tables}
        evaluation.tables += tables
    evaluation.faults = [fault for one in findings for fault in one.faults]
    return evaluation


def _distinct(names: Sequence[str], taken: list[str]) -> list[str]:
    for number, name in enumerate(names, 1):
        taken.append(f"{name} ({number})" if name in taken else name)
    return taken[-len(names) :]


def _given(scores: Sequence[Mapping[str, float]]) -> set[str]:
    """The scores of what a parser was given and passed on, which are no work of its own."""
    return {
        name
        for group in (SEGMENTATION, MORPHOLOGY)
        if all("uas" in one and all(one[name] == 100 for name in group) for one in scores)
        for name in group
    }


def _score_table(scores: Mapping[str, float], request: Request) -> Table:
    hidden = _given([scores]) | {f"{name}_{detail}" for name in scores for detail in DETAILS}
    names = request.chosen(scores, hidden)
    if all(scores.get(name, 100) == 100 for name in SEGMENTATION):
        return Table("", ("score", "value"), [(name, _fixed(scores[name])) for name in names])
    rows = [
        (name, _fixed(scores[name]), *(_fixed(scores.get(f"{name}_{d}")) for d in DETAILS))
        for name in names
    ]
    return Table("", ("score", "f1", *DETAILS), rows)


def _fixed(figure: float | None) -> float | None:
    return Fixed(figure) if isinstance(figure, float) else figure


def _comparison(
    findings: list[Findings], names: list[str], request: Request
) -> dict[str, dict[str, Any]]:
    scores, ratios = [one.scores() for one in findings], [one.ratios() for one in findings]
    if not (common := [name for name in ratios[0] if name in ratios[1]]):
        held = (f"{n} has {', '.join(one)}" for n, one in zip(names, ratios, strict=True))
        raise InputError(f"the outputs have no score in common: {'; '.join(held)}")
    shared = {name: ratios[0][name] for name in request.chosen(common, _given(scores))}
    if any(len(ratio.part) != len(ratios[1][name].part) for name, ratio in shared.items()):
        raise InputError(f"{names[0]} and {names[1]} do not have trees for the same sentences")
    return {
        name: {
            "scores": [one[name] for one in scores],
            "difference": found.difference,
            "interval": list(found.interval),
            "p_value": found.p_value,
        }
        for name, found in differences(shared, ratios[1], request.resamples, request.seed).items()
    }


def _comparison_table(comparison: Mapping[str, Any], first: str, second: str) -> Table:
    rows = [
        (name, *map(Fixed, [*one["scores"], one["difference"], *one["interval"]]), one["p_value"])
        for name, one in comparison.items()
    ]
    return Table("", ("score", first, second, "difference", "95% from", "to", "p_value"), rows)


def _analysis_tables(
    findings: Sequence[Findings], names: list[str], request: Request
) -> Iterator[Table]:
    analyses, by = [one.analysis() for one in findings], request.by
    keys = [key for key in analyses[0].breakdowns if all(key in a.breakdowns for a in analyses)]
    available = [aspect for aspect in by if any(key[1] == aspect for key in keys)]
    if not available:
        raise InputError(
            f"these scores have no table by {' or '.join(by)}. Trees have all four, and tags those "
            "by length and tag; `aiparse plot -k confusion` sets classes against tags"
        )
    keys = [key for key in keys if key[0] in request.scores] or keys
    for score, aspect in sorted(keys, key=lambda key: by.index(key[1])):
        breakdowns = [analysis.breakdowns[score, aspect] for analysis in analyses]
        yield _breakdown_table(score, aspect, breakdowns, names)
    for kind in analyses[0].confusions:
        if all(kind in analysis.confusions for analysis in analyses):
            counts = [analysis.confusions[kind] for analysis in analyses]
            total = sum(counts, Counter[tuple[str, str]]())
            pairs = sorted(total, key=lambda pair: (-total[pair], pair))[:_MOST_CONFUSIONS]
            columns = ("gold", "predicted", *(names if len(names) > 1 else ["count"]))
            rows = [(*pair, *(count[pair] for count in counts)) for pair in pairs]
            yield Table(f"commonest confusions of {kind}", columns, rows)


def _breakdown_table(score: str, aspect: str, parts: list[Breakdown], names: list[str]) -> Table:
    first, title = parts[0], f"{score} by {aspect}"
    groups = list(dict.fromkeys(group for one in parts for group in (*one.gold, *one.predicted)))
    groups = [g for g in groups if first.gold[g] or any(one.predicted[g] for one in parts)]
    if aspect in ("relation", "tag"):
        groups.sort(key=lambda group: (-first.gold[group], group))
    columns: dict[str, Sequence[Any]] = {aspect: groups, "gold": [first.gold[g] for g in groups]}
    figures = [[tuple(map(_fixed, one.figures(group))) for group in groups] for one in parts]
    if len(parts) > 1:
        columns |= {name: [f1 for *_, f1 in one] for name, one in zip(names, figures, strict=True)}
    elif first.gold == first.predicted and first.found == first.right:
        columns[score] = [f1 for *_, f1 in figures[0]]
    else:
        columns["predicted"] = [first.predicted[group] for group in groups]
        for number, name in enumerate(("precision", "recall", "f1")):
            columns[name] = [row[number] for row in figures[0]]
    if len(parts) == 2:
        pairs = zip(*(columns[name] for name in names), strict=True)
        columns["difference"] = [None if None in (a, b) else Fixed(b - a) for a, b in pairs]
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)))
