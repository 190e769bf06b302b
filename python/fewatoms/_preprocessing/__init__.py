"""Whitening."""
