"""Runs turns: the agent's loop, its tool calls, and the sessions that hold them."""
