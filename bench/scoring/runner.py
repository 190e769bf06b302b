"""Running cases. Each side gets a process of its own, so that a crash or a hang costs only its figures."""

import faulthandler
import math
import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import joblib
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from .case import Case

PATIENCE = 900  # Seconds, after which a side counts as hung.
PEERS = ["numpy", "scipy", "scikit-learn", "minisom"]

_processes = multiprocessing.get_context("forkserver")
# Imported once, not by every side.
_processes.set_forkserver_preload(
    ["fewatoms", "scipy.signal", "sklearn.decomposition", "sklearn.neighbors", "sklearn.pipeline"]
)


class Outcome(NamedTuple):
    figures: dict[str, float]
    seconds: float = 0.0
    failure: str = ""


class Result(NamedTuple):
    case: Case
    default: Outcome
    baselines: dict[str, Outcome]

    def outcomes(self):
        return [self.default, *self.baselines.values()]


def _measure(side, problem):
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended")  # scikit-learn, on an exact fit.
    start = time.process_time()
    try:
        with threadpool_limits(1):
            figures = {measure: float(figure) for measure, figure in side(problem).items()}
    except Exception as error:
        kind = "refused" if isinstance(error, ValueError) else type(error).__name__
        return Outcome({}, time.process_time() - start, f"{kind}: {error}")
    if not all(map(math.isfinite, figures.values())):
        return Outcome({}, time.process_time() - start, f"not finite: {figures}")
    return Outcome(figures, time.process_time() - start)


def _measure_apart(side, problem):
    with ProcessPoolExecutor(1, _processes) as process:
        try:
            return process.submit(_measure, side, problem).result()
        except BrokenProcessPool:
            return Outcome({}, failure="crashed or hung")


def _measure_once(side, problem, cache):
    """Results are filed under all that they depend on: the side, the problem, this package and the peers."""
    if cache is None:
        return _measure_apart(side, problem)
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    entry = cache / joblib.hash([side, problem, sources, [version(peer) for peer in PEERS]])
    if entry.exists():
        return Outcome(joblib.load(entry))
    outcome = _measure_apart(side, problem)
    if not outcome.failure:
        cache.mkdir(parents=True, exist_ok=True)
        joblib.dump(outcome.figures, entry.with_suffix(".part"))
        entry.with_suffix(".part").replace(entry)
    return outcome


def run(cases, data, *, jobs, alone=False, cache=None):
    def run_case(case):
        try:
            problem = case.load(data)
        except (OSError, ValueError) as error:
            return Result(case, Outcome({}, failure=f"no data: {error}"), {})
        result = Result(case, _measure_apart(case.default, problem), {})
        if not alone:
            for name, side in case.controls.items():
                result.baselines[name] = _measure_apart(side, problem)
            for name, side in case.baselines.items():
                result.baselines[name] = _measure_once(side, problem, cache)
        return result

    with ThreadPoolExecutor(jobs) as threads:
        return list(tqdm(threads.map(run_case, cases), total=len(cases), leave=False, disable=None))
