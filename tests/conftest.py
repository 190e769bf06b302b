import signal


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and the tests that press it would run for minutes.
    signal.signal(signal.SIGINT, signal.default_int_handler)
