"""Benchmark results as Markdown tables and a chart.

`python bench/report.py RESULTS.json...` writes them into docs/reference/benchmarks.md. A later file's rows
replace an earlier one's.
"""

import argparse
import json
import statistics
from collections import defaultdict
from pathlib import Path

OURS = "fewatoms"
REFERENCE = "reference"
DOCS = Path(__file__).parent.parent / "docs"
MARK = "<!-- bench/report.py writes everything below -->\n"
CHARTED = ["OMP, float32, one thread, signals per second", "Lasso, float32, one thread, signals per second"]


def figure(value, digits=3):
    if isinstance(value, str):
        return value
    rounded = f"{value:.{digits}g}"
    return f"{float(rounded):,.0f}" if abs(float(rounded)) >= 1000 else rounded


def by_row(results):
    """{table: {row: {side: result}}}, in the order measured."""
    grouped = defaultdict(lambda: defaultdict(dict))
    for result in results:
        grouped[result["table"]][result["row"]][result["side"]] = result
    return grouped


def peers_of(sides):
    return [name for name in sides if name not in (OURS, REFERENCE)]


def speedup(sides, names):
    """Our rate over that of the fastest of `names`, or None where a side is missing."""
    rates = [sides[name]["rate"] for name in names if name in sides]
    return sides[OURS]["rate"] / max(rates) if rates and OURS in sides else None


def cell(result):
    if result is None:
        return ""
    notes = ", ".join(f"{name} {figure(value, 4)}" for name, value in result["notes"].items())
    return figure(result["rate"]) + (f" ({notes})" if notes else "")


def table(title, rows):
    peers = peers_of(dict.fromkeys(side for sides in rows.values() for side in sides))
    columns = [OURS, *peers, REFERENCE]
    lines = [["", "÷ fastest peer", "÷ reference", *columns], ["---"] + ["---:"] * (len(columns) + 2)]
    ratios = [(speedup(sides, peers), speedup(sides, [REFERENCE])) for sides in rows.values()]
    for (row, sides), pair in zip(rows.items(), ratios, strict=True):
        lines.append([row, *(figure(ratio or "") for ratio in pair), *(cell(sides.get(c)) for c in columns)])
    if len(rows) > 3 and all(map(all, ratios)):
        means = [figure(statistics.geometric_mean(column)) for column in zip(*ratios, strict=True)]
        lines.append(["geometric mean", *means, *[""] * len(columns)])
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def tables(results):
    return "\n".join(table(title, rows) for title, rows in by_row(results).items())


def draw_chart(results, path):
    import matplotlib.pyplot as plt

    grouped = by_row(results)
    rows = {
        f"{title.split(',')[0]}, {row}": sides for title in CHARTED for row, sides in grouped[title].items()
    }
    bars = {OURS: "#1f6fb4", "SPAMS": "#e8912d", "scikit-learn": "#8a8a8a", REFERENCE: "#c4c4c4"}
    with plt.rc_context({"svg.hashsalt": OURS, "svg.fonttype": "none"}):
        _, axis = plt.subplots(figsize=(8, 5), layout="constrained")
        for position, (name, colour) in enumerate(bars.items()):
            # SPAMS has two lasso solvers, and the faster counts.
            rates = [
                max(r["rate"] for side, r in sides.items() if side.startswith(name))
                for sides in rows.values()
            ]
            shares = [rate / sides[OURS]["rate"] for rate, sides in zip(rates, rows.values(), strict=True)]
            places = [row + 0.21 * (position - 1.5) for row in range(len(rows))]
            label = "NumPy reference" if name == REFERENCE else name
            drawn = axis.barh(places, shares, 0.2, color=colour, label=label)
            axis.bar_label(drawn, [figure(rate) for rate in rates], fontsize=6.5, padding=2)
        axis.set(
            yticks=range(len(rows)),
            yticklabels=list(rows),
            xticks=[],
            xlim=(0, 1.1),
            ylim=(len(rows) - 0.5, -0.5),
        )
        axis.set_title("Signals coded per second (features × atoms, float32, one thread)", fontsize=10)
        axis.spines[["top", "right", "bottom"]].set_visible(False)
        axis.figure.legend(loc="outside lower center", ncols=len(bars), frameon=False)
        axis.figure.savefig(path, metadata={"Date": None})


def write_docs(results):
    page = DOCS / "reference" / "benchmarks.md"
    method = page.read_text(encoding="utf-8").partition(MARK)[0]
    page.write_text(f"{method}{MARK}\n{tables(results)}", encoding="utf-8")
    draw_chart(results, DOCS / "images" / "coding-speed.svg")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    write_docs([result for path in parser.parse_args().files for result in json.loads(path.read_text())])
