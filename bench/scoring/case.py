"""What a case is, and how its figures come onto one scale."""

from collections.abc import Callable
from dataclasses import dataclass, field

# Added to losses that can reach zero, so that one mistake against none is not infinitely worse.
SLACK = 0.01


@dataclass(frozen=True)
class Measure:
    """`loss` turns a figure into a positive number of which less is better."""

    style: str
    loss: Callable[[float], float]


MEASURES = {
    "accuracy": Measure(".1%", lambda share: 1 - share + SLACK),
    "atoms found": Measure(".1%", lambda share: 1 - share + SLACK),
    "R²": Measure(".3f", lambda share: 1 - share + SLACK),
    "log loss": Measure(".3f", lambda nats: nats + SLACK),
    "topographic error": Measure(".3f", lambda share: share + SLACK),
    "variance error": Measure(".3f", lambda share: share + SLACK),
    "quantization error": Measure(".3f", float),
    "squared error": Measure(".4g", float),
    "objective": Measure(".4g", float),
    "PSNR": Measure(".2f", lambda decibels: 10 ** (-decibels / 10)),
}


@dataclass(frozen=True)
class Case:
    """One default on one problem.

    `load` makes the problem from the data folder. A side, which `default` and each baseline is, takes the
    problem and returns {measure: figure}. `controls` are the baselines that run fewatoms, and so are never
    cached. The cases of one subject and `family` are also averaged.
    """

    subject: str
    data: str
    load: Callable
    default: Callable
    baselines: dict[str, Callable] = field(default_factory=dict)
    controls: dict[str, Callable] = field(default_factory=dict)
    family: str = ""

    @property
    def name(self):
        return f"{self.subject}: {self.data}"
