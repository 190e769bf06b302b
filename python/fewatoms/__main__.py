"""`python -m fewatoms` is the `fewatoms` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
