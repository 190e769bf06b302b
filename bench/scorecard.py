"""Every default beside its plain baselines, as a Markdown table with the worst row first.

docs/reference/scorecard.md gives the method. The cases are in the package `scoring`.
"""

import argparse
import os
import sys
from pathlib import Path

from scoring import CASES, runner, table

PAGE = Path(__file__).parent.parent / "docs" / "reference" / "scorecard.md"
MARK = "<!-- bench/scorecard.py writes everything below -->\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that docs/reference/scorecard.md describes")
    parser.add_argument("words", nargs="*", help="run only the cases whose name has all of these")
    parser.add_argument("--list", action="store_true", help="print the cases' names, and run nothing")
    parser.add_argument("--alone", action="store_true", help="skip the baselines")
    parser.add_argument("--cache", type=Path, help="keep other libraries' results in this folder")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="cases at a time, on a thread each")
    parser.add_argument("--write", action="store_true", help="also put the table into the manual")
    options = parser.parse_intermixed_args()

    cases = [case for case in CASES if all(word.lower() in case.name.lower() for word in options.words)]
    if not cases:
        parser.error(f"no case has all of the words {options.words}; --list prints the names")
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if options.write and (options.words or options.alone):
        parser.error("--write needs the whole table: give neither words nor --alone")

    results = runner.run(cases, options.data, jobs=options.jobs, alone=options.alone, cache=options.cache)
    text = table.markdown(results)
    print(text)
    seconds = sum(outcome.seconds for result in results for outcome in result.outcomes())
    print(f"{seconds:.0f} processor-seconds", file=sys.stderr)
    if options.write:
        method = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
        PAGE.write_text(f"{method}{MARK}\n{text}", encoding="utf-8")


if __name__ == "__main__":
    main()
