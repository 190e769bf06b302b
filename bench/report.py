"""Benchmark results as Markdown tables."""

from collections import defaultdict

OURS = "fewatoms"
REFERENCE = "reference"


def figure(value):
    if isinstance(value, str):
        return value
    return f"{float(f'{value:.3g}'):,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def by_row(results):
    """{table: {row: {side: result}}}, in the order measured."""
    grouped = defaultdict(lambda: defaultdict(dict))
    for result in results:
        grouped[result["table"]][result["row"]][result["side"]] = result
    return grouped


def speedup(sides, names):
    """Our rate over that of the fastest of `names`, or None where a side is missing."""
    rates = [sides[name]["rate"] for name in names if name in sides]
    return sides[OURS]["rate"] / max(rates) if rates and OURS in sides else None


def cell(result):
    if result is None:
        return ""
    notes = ", ".join(f"{name} {figure(value)}" for name, value in result["notes"].items())
    return figure(result["rate"]) + (f" ({notes})" if notes else "")


def table(title, rows):
    names = dict.fromkeys(side for sides in rows.values() for side in sides)
    peers = [name for name in names if name not in (OURS, REFERENCE)]
    columns = [OURS, *peers, REFERENCE]
    lines = [["", *columns, "÷ fastest peer", "÷ reference"], ["---"] + ["---:"] * (len(columns) + 2)]
    for row, sides in rows.items():
        ratios = [speedup(sides, peers), speedup(sides, [REFERENCE])]
        lines.append([row, *(cell(sides.get(c)) for c in columns), *(figure(r or "") for r in ratios)])
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def tables(results):
    return "\n".join(table(title, rows) for title, rows in by_row(results).items())
