"""What `--notify` sends."""

from typing import NamedTuple


class Message(NamedTuple):
    title: str
    """It has none of the job's text, because no service quotes a title and some put it in the body."""
    markdown: str
    """The body, with all but plain words quoted as code."""
    text: str
    """The same body with no markup, for a service that cannot quote code."""
