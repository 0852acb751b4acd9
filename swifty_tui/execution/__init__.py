"""Runs programs and reads shell lines."""
