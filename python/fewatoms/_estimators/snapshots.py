"""How threads, signal handlers and forked children share an estimator that is being trained.

Training works on a draft and publishes it in one step. Every other call works on a snapshot, and never waits.
"""

import functools
import inspect
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from .._core import snapshot_of

_Estimator = TypeVar("_Estimator")
_Method = TypeVar("_Method", bound=Callable[..., Any])

_CHANGING = ("fit", "partial_fit", "finetune", "forget_samples", "set_")


@dataclass
class _Turn:
    """Lets one call at a time train an estimator."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    taken: bool = False


# Outside the estimators, which are copied, pickled and saved.
_turns: "WeakKeyDictionary[Any, _Turn]" = WeakKeyDictionary()
# For the id of each draft: its estimator, and the attributes that both began with.
_origins: dict[int, tuple[Any, dict[str, Any]]] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_turns.clear)  # The threads that had a turn are gone.


def _with_attributes(estimator: _Estimator, attributes: dict[str, Any]) -> _Estimator:
    twin = object.__new__(type(estimator))
    twin.__dict__ = attributes
    return twin


def snapshot(estimator: _Estimator) -> _Estimator:
    """A twin that later training does not reach. No array is copied."""
    return _with_attributes(estimator, snapshot_of(estimator.__dict__))


def _reading(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        twin = object.__new__(type(self))  # As in `snapshot`, without two calls that a single row would feel.
        twin.__dict__ = snapshot_of(self.__dict__)
        return method(twin, *args, **kwargs)

    return wrapper


def reads_snapshots(kind: type[_Estimator]) -> type[_Estimator]:
    """Make the public properties of a class, and its public methods that change nothing, see one snapshot."""
    for name, member in list(vars(kind).items()):
        if name.startswith(("_", *_CHANGING)):
            continue
        if inspect.isfunction(member):
            setattr(kind, name, _reading(member))
        elif isinstance(member, property) and member.fget is not None:
            setattr(kind, name, member.getter(_reading(member.fget)))
    return kind


def trains(method: _Method) -> _Method:
    """Run a method on a draft, whose attributes the estimator takes over unless the method raises.

    The draft has the estimator's own core model. A method that changes it does so last, and passes the core
    the draft's `publisher`.
    """

    @functools.wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        turn = _turns.get(self) or _turns.setdefault(self, _Turn())
        with turn.lock:
            if turn.taken:
                raise RuntimeError(
                    f"this {type(self).__name__} cannot be trained from a signal handler or a callback that "
                    "has interrupted its own training: train a copy instead"
                )
            before = vars(self).copy()
            draft = _with_attributes(self, before.copy())
            try:
                turn.taken = True
                _origins[id(draft)] = self, before
                method(draft, *args, **kwargs)
                if id(draft) in _origins:
                    publisher(draft)()
            finally:
                turn.taken = False
                _origins.pop(id(draft), None)
        return self

    return cast(_Method, wrapper)


def publisher(draft: Any) -> Callable[[], None]:
    """What hands a draft's changes to its estimator. It runs no Python code, so nothing can interrupt it."""
    estimator, before = _origins.pop(id(draft))
    after = vars(draft)
    # Only the changes, because another thread may have set a parameter meanwhile.
    changes = {
        name: value for name, value in after.items() if name not in before or before[name] is not value
    }
    if before.keys() <= after.keys():
        return functools.partial(vars(estimator).update, changes)
    removed = before.keys() - after.keys()
    kept = {name: value for name, value in vars(estimator).copy().items() if name not in removed}
    return functools.partial(setattr, estimator, "__dict__", kept | changes)
