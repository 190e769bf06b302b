"""While a model trains, other threads, signal handlers and forked children see it wholly before or after."""

import copy
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from fitted_models import LABELS, NAMES, ROWS, answers, fitted, targets, unfitted
from numpy.testing import assert_array_equal

import fewatoms as fa

STREAMING = ["online", "ksvd", "whitener", "map", "ordered_map", "contrastive", "paper"]
# Far more rows than any test waits for, in little memory.
_VALUES = np.random.default_rng(0).integers(256, size=4_000_035, dtype=np.uint8)
ENDLESS = np.lib.stride_tricks.sliding_window_view(_VALUES, 36)


class StopTraining(Exception):
    pass


def train_for_long(model):
    if hasattr(model, "finetune"):
        model.finetune(ROWS, targets(model), n_epochs=10**6)
    elif isinstance(model, fa.BidirectionalClassifier):
        model.partial_fit(ENDLESS, np.broadcast_to("new", len(ENDLESS)))
    elif isinstance(model, fa.WinnerTakeAllMap):
        model.partial_fit(ENDLESS)
    else:
        model.partial_fit(np.broadcast_to(ROWS[0], (10**10, 36)))


@pytest.fixture
def in_training(monkeypatch):
    """in_training(model, call) returns call(), made from inside the core's training, which then stops."""

    def run(model, call):
        results = []

        def report(*_):
            results.append(call())
            raise StopTraining

        monkeypatch.setattr("fewatoms._runtime.calls._Progress.report", report)
        with pytest.raises(StopTraining):
            train_for_long(model.set_params(verbose=True))
        model.set_params(verbose=False)
        return results[0]

    return run


@contextmanager
def serving(call):
    """The results of call(), made again and again by another thread."""
    results, done = [], threading.Event()

    def serve():
        while not (results and done.is_set()):
            results.append(call())

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(1) as pool:
        server = pool.submit(serve)
        try:
            yield results
        finally:
            done.set()
            sys.setswitchinterval(interval)
        server.result()


@pytest.mark.parametrize("name", ["online", "whitener", "map", "contrastive", "deep_classifier"])
def test_a_signal_handler_saves_predicts_and_pickles_the_last_model(name, in_training, tmp_path):
    model, seen = fitted(name), []

    def handler(*_):
        model.verbose = False
        fa.save(model, tmp_path / "model")
        seen.extend([answers(model), answers(pickle.loads(pickle.dumps(model)))])

    previous = signal.signal(signal.SIGTERM, handler)
    try:
        in_training(model, lambda: signal.raise_signal(signal.SIGTERM))
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert len(seen) == 2
    for result in (*seen, answers(fa.load(tmp_path / "model")), answers(model)):
        assert_array_equal(result, answers(fitted(name)))


def test_another_thread_reads_without_waiting_for_the_training(in_training):
    model = fitted("contrastive")
    with ThreadPoolExecutor(1) as pool:
        read = lambda: (list(model.classes_), model.n_samples_seen_, model.value_range_)  # noqa: E731
        assert in_training(model, lambda: pool.submit(read).result(60)) == read()


def test_training_cannot_interrupt_itself(in_training):
    model = fitted("whitener")
    with pytest.raises(RuntimeError, match="signal handler"):
        in_training(model, lambda: model.partial_fit(ROWS))
    assert model.partial_fit(ROWS).n_samples_seen_ == 64 + 96


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["online", "whitener", "contrastive"])
def test_a_child_forked_while_another_thread_trains_can_train(name, in_training):
    model = fitted(name)
    expected = answers(fitted(name).partial_fit(ROWS, LABELS))

    def fork():
        if (child := os.fork()) == 0:
            try:
                signal.alarm(60)
                model.set_params(verbose=False).partial_fit(ROWS, LABELS)
                os._exit(not np.array_equal(answers(model), expected))
            finally:
                os._exit(2)
        return os.waitpid(child, 0)[1]

    with ThreadPoolExecutor(1) as pool:
        assert in_training(model, lambda: pool.submit(fork).result()) == 0


@pytest.mark.parametrize("name", STREAMING)
def test_threads_that_train_one_model_lose_nothing(name):
    model = unfitted(name)
    batches = [(ROWS[:8] + np.float32(number), np.arange(8) % 2 + number % 4) for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda batch: model.partial_fit(*batch), batches))
    assert model.n_samples_seen_ == 320
    assert model.value_range_ == (ROWS[:8].min(), int(ROWS[:8].max()) + 39)
    assert list(getattr(model, "classes_", range(5))) == list(range(5))


def test_classes_arrive_together_with_the_cells_that_know_them():
    random = np.random.default_rng(0)
    centres = 10 * random.normal(size=(42, 16))
    model = fa.BidirectionalClassifier([(12, 12)]).partial_fit(centres[[40, 41] * 150], [40, 41] * 150)

    def look():
        twin = copy.copy(model)
        agree = twin.n_samples_seen_ - 300 == 4 * (len(twin.classes_) - 2)
        return agree and model.predict(centres[40:41])[0] == 40

    with serving(look) as results:
        for label in range(39, -1, -1):
            model.partial_fit(random.normal(centres[[label] * 4]), [label] * 4)
            time.sleep(0.001)
    assert all(results)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "encoder"])
def test_a_model_that_is_fitted_again_answers_as_one_fit_or_the_other(name):
    model = unfitted(name)
    y = targets(model)
    fits = [(ROWS[:48], y[:48]), (ROWS[48:], np.char.add(y[48:], "2") if y is LABELS else -y[48:])]

    def look():
        result = (getattr(model, "predict", None) or model.transform)(ROWS[:6])
        return (result.toarray() if hasattr(result, "toarray") else result).tobytes()

    expected = {model.fit(*fit) and look() for fit in fits}
    with serving(look) as results:
        for fit in fits * 3:
            model.fit(*fit)
    assert set(results) <= expected


@pytest.mark.parametrize("name", STREAMING)
def test_a_shallow_copy_does_not_follow_later_training(name):
    model = fitted(name)
    twin = copy.copy(model)
    model.partial_fit(ROWS[:3], LABELS[:3])
    assert_array_equal(answers(twin), answers(fitted(name)))
    assert_array_equal(answers(twin.partial_fit(ROWS[:3], LABELS[:3])), answers(model))


def test_training_keeps_what_was_set_meanwhile_and_drops_old_names():
    class Meddling(fa.Whitener):
        def _new_model(self, rows):
            model.set_params(n_threads=model.n_threads + 1)
            return super()._new_model(rows)

    model = Meddling(n_threads=1)
    model.fit(pd.DataFrame(ROWS).add_prefix("x")).fit(ROWS)
    assert model.n_threads == 3
    assert not hasattr(model, "feature_names_in_")
