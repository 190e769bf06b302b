"""The cases of bench/scorecard.py. Each module of cases lists its own in `CASES`."""

from . import classifying, coding, denoising, inpainting, learning, maps, regressing, whitening

CASES = [
    case
    for module in (classifying, regressing, denoising, inpainting, learning, maps, whitening, coding)
    for case in module.CASES
]
