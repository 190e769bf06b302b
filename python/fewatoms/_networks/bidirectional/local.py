"""The layer of local receptive fields that a classifier of images puts before its grids."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.local import LocalNetwork32, LocalNetwork64, allows_layer
from ..._dask.blocks import blockwise
from ..._estimators.conventions import Description
from ..._estimators.snapshots import reads_snapshots
from ..._input.options import Options
from ..._input.validation import Array, needs_float64
from ..._runtime.calls import run_on
from .base import NetworkEstimator, describe_network

if TYPE_CHECKING:
    from ..._core.bidirectional import _Network

_LOCAL_CORES = LocalNetwork32, LocalNetwork64


def _local_options(local: object, sample_shape: tuple[int, ...], rule: str) -> Options | None:
    """The core's options for a network that may have a local layer, or None for one of whole inputs."""
    is_image, is_flag = len(sample_shape) in (2, 3), isinstance(local, bool | np.bool_)
    if not is_flag and not (isinstance(local, str) and local == "auto"):
        raise ValueError(f'local must be "auto", True or False, got {local!r}')
    if not (local if is_flag else is_image and rule != "paper"):
        return None
    if not is_image:
        raise ValueError(
            "local=True needs images of shape (height, width[, channels]), "
            f"but X has samples of shape {sample_shape}"
        )
    # Channels are the shortest axis. Read the other way, such images would be too low for a layer.
    first = len(sample_shape) == 3 and sample_shape[0] < min(sample_shape[1:])
    image = (*sample_shape[1:], sample_shape[0]) if first else (*sample_shape, 1)[:3]
    options = {"image": image, "always": is_flag, "channels_first": first}
    return options if allows_layer(options) else None


@reads_snapshots
class LocalLayerMixin(NetworkEstimator):
    local: object
    _cores = (*NetworkEstimator._cores, *_LOCAL_CORES)

    @property
    def local_filters_(self) -> Array | None:
        core = self._fitted()
        filters = core.filters() if isinstance(core, _LOCAL_CORES) else None
        return filters[..., 0] if filters is not None and len(self.input_shape_) == 2 else filters

    @blockwise
    def local_features(self, X: ArrayLike) -> Array:
        """What the local layer hands to the first grid: (n_samples, features), as float32."""
        core = self._fitted()
        if not isinstance(core, _LOCAL_CORES):
            raise ValueError("the network has no local layer: it takes whole inputs")
        return core.features(self._rows(X), run_on(self.n_threads))

    def _new_core(self, rows: Array) -> "tuple[type[_Network], Options]":
        core, options = super()._new_core(rows)
        if local := _local_options(self.local, self.input_shape_, options["rule"]):
            return _LOCAL_CORES[needs_float64(rows)], options | {"local": local}
        return core, options


def describe_local(state: dict[str, Any]) -> Description:
    """`describe_network` for the state of a LocalNetwork."""
    image = tuple(state["local.image"].tolist())
    params, fields = describe_network(state | {"n_features": math.prod(image)})
    params["local"] = bool(state["local.always"]) or "auto"
    if state["local.channels_first"]:
        return params, fields | {"input_shape": (image[2], *image[:2])}
    return params, fields | {"input_shape": image[:2] if image[2] == 1 else image}
