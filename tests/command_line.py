"""The fixture through which tests run the `fewatoms` command."""

import pytest

from fewatoms.cli import main


@pytest.fixture(name="run")
def run_command(tmp_path, monkeypatch, capsys):
    """Runs a command in a new folder, and returns its standard output and error."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        try:
            found = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            found = stop.code
        out, err = capsys.readouterr()
        assert found == status, err
        return out, err

    return command
