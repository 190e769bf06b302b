"""`fewatoms denoise`."""

from pathlib import Path

import numpy as np

import fewatoms as fa

from .._input.channels import ChannelAxis, is_auto
from .._io.files import replacing
from . import _images
from ._arrays import read_array
from ._output import note, require_output
from ._picture import SUFFIXES, Picture


def denoise(
    *,
    image: Path,
    output: Path,
    sigma: float | None,
    channel_axis: ChannelAxis,
    threads: int | None,
    quiet: bool,
) -> None:
    require_output(output, [image], {".npy", *SUFFIXES})
    is_array, wants_array = image.suffix.lower() in (".npy", ".npz"), output.suffix.lower() == ".npy"
    if not is_array and not is_auto(channel_axis):
        raise ValueError(f"--channel-axis applies to arrays, not to {image}")
    if is_array:
        noisy, profile, unit = read_array(image), None, 1.0
    else:
        picture = _images.read_whole(image)
        noisy, profile, unit = picture.squeezed, picture.profile, np.iinfo(picture.pixels.dtype).max / 255
    if not wants_array and (noisy.ndim not in (2, 3) or noisy.shape[2:] > (4,)):
        raise ValueError(f"no image file holds an array of shape {noisy.shape}: write a .npy file")
    with replacing(output) as path:
        # One pixel shows, before the work, whether the format can hold the image.
        if not wants_array and noisy.size:
            _images.write_whole(path, Picture(np.atleast_3d(noisy[:1, :1])))
        try:
            clean, used = fa.denoise(
                noisy,
                None if sigma is None else sigma * unit,
                channel_axis=channel_axis,
                return_sigma=True,
                n_threads=threads,
                verbose=not quiet,
            )
        except ValueError as error:  # Its advice names the parameter, which is an option here.
            advice = str(error).replace("channel_axis=", "--channel-axis ")
            raise ValueError(advice.replace("channel_axis", "--channel-axis")) from None
        if wants_array:
            np.save(path, clean)
        else:
            _images.write_whole(path, Picture(np.atleast_3d(clean), profile))
    if sigma is None and not quiet:
        note(f"estimated sigma: {used / unit:.3g}")
