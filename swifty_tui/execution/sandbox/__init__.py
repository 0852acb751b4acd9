"""Confines commands to the project: a policy as data, and a back end for each system that enforces it."""
