"""Replaces old content with markers, with no help from the model."""
