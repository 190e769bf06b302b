"""How calls run: threads, progress, seeds and optional packages."""
