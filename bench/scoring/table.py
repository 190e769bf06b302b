"""Results as Markdown."""

import math
import textwrap
from collections import defaultdict
from statistics import fmean

from .case import MEASURES
from .runner import Outcome


def _failure(outcome):
    return textwrap.shorten(outcome.failure, 90, placeholder=" …").replace("|", "\\|")


def _rows(subject, data, default, baselines):
    """(loss ratio, cells) for each measure. A failure ranks first, and a figure with no baseline last."""
    failed = [f"{name} {_failure(outcome)}" for name, outcome in baselines.items() if outcome.failure]
    measures = default.figures or [name for outcome in baselines.values() for name in outcome.figures][:1]
    for name in measures or [""]:
        measure = MEASURES.get(name)
        others = {side: o.figures[name] for side, o in baselines.items() if name in o.figures}
        ranked = sorted(others, key=lambda side: measure.loss(others[side]))
        if default.failure:
            ratio, verdict, ours = math.inf, "fails", _failure(default)
        else:
            figure = default.figures[name]
            ratio = measure.loss(figure) / measure.loss(others[ranked[0]]) if ranked else 0
            verdict, ours = f"{ratio:.2f}" if ranked else "", format(figure, measure.style)
        listed = ", ".join([f"{side} {others[side]:{measure.style}}" for side in ranked] + failed)
        yield ratio, [verdict, subject, data, name, ours, listed, f"{default.seconds:.1f}"]


def _mean(outcomes):
    if any(outcome.failure for outcome in outcomes):
        return Outcome({}, failure="fails on some")
    figures = {name: fmean(outcome.figures[name] for outcome in outcomes) for name in outcomes[0].figures}
    return Outcome(figures, sum(outcome.seconds for outcome in outcomes))


def _family_rows(results):
    families = defaultdict(list)
    for result in results:
        if result.case.family:
            families[result.case.subject, result.case.family].append(result)
    for (subject, family), members in families.items():
        if len(members) > 1:
            shared = [name for name in members[0].baselines if all(name in m.baselines for m in members)]
            baselines = {name: _mean([member.baselines[name] for member in members]) for name in shared}
            default = _mean([member.default for member in members])
            yield from _rows(subject, f"{len(members)} {family}", default, baselines)


def _table(title, rows):
    lines = [
        ["loss ratio", "default", "data", "measure", "fewatoms", "baselines, best first", "seconds"],
        ["---:", "---", "---", "---", "---:", "---", "---:"],
        *(cells for _, cells in sorted(rows, key=lambda row: -row[0])),
    ]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def markdown(results):
    rows = [row for r in results for row in _rows(r.case.subject, r.case.data, r.default, r.baselines)]
    means = list(_family_rows(results))
    return _table("Worst first", rows) + ("\n" + _table("Means", means) if means else "")
