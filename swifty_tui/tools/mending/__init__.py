"""Rewrites what a model meant as tool calls into calls of Swifty's tools."""
