"""Coding against a given dictionary."""
