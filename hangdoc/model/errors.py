"""The one exception that reaches the user as a message."""


class HangdocError(Exception):
    """A failure with a known cause. Its text says what happened, to what, and what to do next."""
