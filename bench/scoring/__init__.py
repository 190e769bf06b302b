"""The cases of bench/scorecard.py. Each module of cases lists its own in `CASES`."""

from . import classifying, coding, denoising, learning, maps, regressing, whitening

CASES = [
    case
    for module in (classifying, regressing, denoising, learning, maps, whitening, coding)
    for case in module.CASES
]
