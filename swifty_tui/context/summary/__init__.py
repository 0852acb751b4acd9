"""Replaces the start of a conversation with a summary."""
