"""Errors that are no bug in Swifty."""


class UserError(Exception):
    """A failure whose message is written for the user. Any other exception is reported as a bug."""


class ToolError(UserError):
    """A tool call that cannot be carried out. The model reads the message."""
