"""A terminal coding agent whose context you can see and steer."""

__version__ = "0.2.0"
