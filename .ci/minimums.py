"""minimums.py EXTRA: pin the package's dependencies, and the extra's, to the minimums in pyproject.toml."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]


def pins(requirements):
    for requirement in requirements:
        if own := re.fullmatch(r"fewatoms\[(.+)\]", requirement):
            for extra in own[1].split(","):
                yield from pins(project["optional-dependencies"][extra.strip()])
        elif ">=" in requirement:
            yield requirement.replace(">=", "==")
        else:
            sys.exit(f"{requirement} declares no minimum version")


print(*sorted(set(pins([*project["dependencies"], f"fewatoms[{sys.argv[1]}]"]))), sep="\n")
