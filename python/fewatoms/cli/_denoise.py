"""`fewatoms denoise`."""

from pathlib import Path

import numpy as np

import fewatoms as fa

from . import _images
from ._arrays import read_array
from ._output import note, replacing, require_output


def denoise(*, image: Path, output: Path, sigma: float | None, threads: int | None, quiet: bool) -> None:
    require_output(output, [image], {".npy", *_images.SUFFIXES})
    is_array, wants_array = image.suffix.lower() in (".npy", ".npz"), output.suffix.lower() == ".npy"
    noisy, alpha = (read_array(image), None) if is_array else _images.read_whole(image)
    unit = 1 if is_array else np.iinfo(noisy.dtype).max / 255
    with replacing(output) as path:
        if not wants_array:  # One pixel shows, before the work, whether the format can hold the image.
            _images.write_whole(path, noisy[:1, :1], None if alpha is None else alpha[:1, :1])
        clean, used = fa.denoise(
            noisy,
            None if sigma is None else sigma * unit,
            return_sigma=True,
            n_threads=threads,
            verbose=not quiet,
        )
        if wants_array:
            np.save(path, clean)
        else:
            _images.write_whole(path, clean, alpha)
    if sigma is None and not quiet:
        note(f"estimated sigma: {used / unit:.3g}")
