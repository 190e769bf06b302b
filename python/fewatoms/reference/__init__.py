"""The algorithms in plain NumPy: the tests' oracle and the benchmarks' baseline.

Each module reads like its paper's equations, imports NumPy alone, and trusts its input.
"""
