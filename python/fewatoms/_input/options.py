"""Options as the plain dicts that the core takes, and back from the entries of a state."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias, get_args, get_origin

from .validation import as_choice, as_flag, as_integer, as_number

# Flags, numbers, texts and tuples of numbers; None for what is not set; a dict or a list for parts.
Options: TypeAlias = dict[str, Any]

_CHECKS = {bool: as_flag, int: as_integer, float: as_number}
_ABOUT_THE_RUN = ("n_threads", "verbose")


@functools.cache
def _checks_of(function: Any) -> list[tuple[str, Callable[[object, str], Any], bool]]:
    checks: list[tuple[str, Callable[[object, str], Any], bool]] = []
    for name, kind in function.__annotations__.items():
        optional = get_args(kind)[1:] == (type(None),)
        inner = get_args(kind)[0] if optional else kind
        if get_origin(inner) is Literal:
            checks.append((name, functools.partial(as_choice, choices=get_args(inner)), optional))
        elif inner in _CHECKS and name not in _ABOUT_THE_RUN:
            checks.append((name, _CHECKS[inner], optional))
    return checks


def checked_options(function: Any, values: Mapping[str, Any]) -> Options:
    """The `values` of the parameters that `function` declares as bool, int, float or Literal, or None too."""
    return {
        name: None if optional and values[name] is None else check(values[name], name)
        for name, check, optional in _checks_of(function)
    }


def options_from(state: Mapping[str, Any], prefix: str = "") -> Options:
    """The mirror of the core's adapter, for the entries under `prefix`. What is not set has no key."""
    options: Options = {}
    for name, value in state.items():
        if name.startswith(prefix):
            *parts, last = name.removeprefix(prefix).split(".")
            functools.reduce(lambda whole, part: whole.setdefault(part, {}), parts, options)[last] = value
    return {name: _plain(value) for name, value in options.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        if "0" in value:
            return [_plain(value[str(number)]) for number in range(len(value))]
        return {name: _plain(item) for name, item in value.items()}
    if value.ndim > 0:
        return tuple(map(_plain, value))
    return bool(value) if value.itemsize == 1 else value.item()
