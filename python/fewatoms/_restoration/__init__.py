"""Restoring signals, images and volumes."""
