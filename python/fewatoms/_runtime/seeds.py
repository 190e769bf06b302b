"""Seeds for the core, from `random_state` as scikit-learn reads it, but without its second of importing."""

from typing import Any, TypeAlias

import numpy as np

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def seed_from(random_state: RandomState) -> int:
    """A seed for the core's generator. None draws it from NumPy's global one."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    source: Any = np.random if random_state is None else random_state
    if isinstance(source, int | np.integer) and 0 <= source < 2**32:
        source = np.random.RandomState(source)
    if source is not np.random and not isinstance(source, np.random.RandomState):
        raise ValueError(
            "random_state must be an integer from 0 to 2**32 - 1, a RandomState, a Generator or None, "
            f"got {random_state!r}"
        )
    return int(source.randint(2**63, dtype=np.int64))


def with_random_state(options: dict[str, Any]) -> dict[str, Any]:
    """The core's options as parameters. A refit is repeatable, but does not draw the same seed."""
    params = options | {"random_state": options["seed"] % 2**32}
    del params["seed"]
    return params
