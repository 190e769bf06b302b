"""Write docs/api.md from the docstrings: `python docs/write_api.py`."""

import inspect
import re
import textwrap
from pathlib import Path

import fewatoms as fa

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

`docs/write_api.py` writes this page from the docstrings. Estimators also have scikit-learn's usual methods,
such as `get_params`, `fit_transform` and `score`.
"""


def is_ours(value):
    return getattr(value, "__module__", "").startswith("fewatoms")


def signature(value):
    parameters = inspect.signature(value).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def as_list(section):
    """numpydoc's names and indented descriptions."""
    entries = (entry.partition("\n") for entry in re.split(r"\n(?=\S)", section.strip()))
    lines = []
    for head, _, description in entries:
        name, _, kind = head.partition(" : ")
        lead = f"- `{name}`" + (f" ({kind})" if kind else "")
        lines.append(lead + (f": {' '.join(description.split())}" if description else ""))
    return "\n".join(lines)


def as_markdown(docstring):
    text = re.sub(r":\w+:`~?([^`]+)`", r"`\1`", inspect.cleandoc(docstring or "")).replace("``", "`")
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.M)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{textwrap.dedent(body).strip()}\n```")
        else:
            parts += [f"**{title}**", body.strip() if title in ("Notes", "References") else as_list(body)]
    return "\n\n".join(parts)


def describe(name, value, depth):
    heading = f"{'#' * depth} {name}"
    if isinstance(value, property):
        yield f"{heading}\n\n{as_markdown(value.__doc__)}"
    elif inspect.ismodule(value):
        yield f"{heading}\n\n{as_markdown(value.__doc__)}"
        for member, found in sorted(vars(value).items()):
            # A plain module also holds what it imports.
            defined_here = getattr(found, "__module__", "").startswith(value.__name__)
            if not member.startswith("_") and defined_here:
                yield from describe(f"{name}.{member}", found, depth + 1)
    else:
        yield f"{heading}\n\n`{name.rpartition('.')[2]}{signature(value)}`\n\n{as_markdown(value.__doc__)}"
        for member, found in inspect.getmembers(value) if inspect.isclass(value) else ():
            if not member.startswith("_") and is_ours(getattr(found, "fget", found)) and found.__doc__:
                yield from describe(f"{name}.{member}", found, depth + 1)


def page():
    names = sorted(
        fa.__all__, key=lambda name: (inspect.ismodule(getattr(fa, name)), name[0].isupper(), name)
    )
    contents = " · ".join(f"[{name}](#{name.lower()})" for name in names)
    sections = [section for name in names for section in describe(name, getattr(fa, name), 2)]
    return "\n\n".join([INTRODUCTION.strip(), contents, *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
