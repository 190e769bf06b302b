import signal
import sys

import pytest


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and the tests that press it would run for minutes.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
