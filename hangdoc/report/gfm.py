"""GitHub Markdown in which a job's text stays text.

GitHub finds mentions, references, emoji and links after it has undone escapes, and leaves only code alone.
"""

import re
from collections.abc import Iterable

from hangdoc.report.summary import clip

LONGEST_LINE = 500
LONGEST_PROSE = 2500
WEB_LINK = re.compile(r"https?://[\w.~:/?#&=%+-]{1,600}", re.ASCII)
_PIECE = re.compile(r"`([^`]+)`(?=[\s.,;:)]|$)|(?:\[[\d, ]{1,200}\]|\S)+")
_HARMLESS = re.compile(r"\(?(?![Gg][Hh]-\d)\"?(?:[^\W_]+(?:['\u2013-][^\W_]+)*|\d[\d.,]*%?|[→…])\"?\)?[.,;:?]?")


def code(text: str) -> str:
    text = clip(text, 2 * LONGEST_LINE)
    ticks = "`" * (1 + _longest_run(text))
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}" if text.strip() else ""


def prose(text: str, inner_tick: str = "`") -> str:
    """Return the text as Markdown, with every word that is more than letters and plain punctuation set as code.

    `inner_tick` stands for a backtick inside such a word.
    """

    def safe(piece: re.Match[str]) -> str:
        if piece[1] or _HARMLESS.fullmatch(piece[0]):
            return code(piece[1]) if piece[1] else piece[0]
        if piece[0] in (".", ",", ";") and piece.string[piece.start() - 1] == "`":
            return piece[0]
        word = piece[0].rstrip(".,;:") or piece[0]
        start = word.startswith("(") and len(word) > 2
        end = len(word) - (word[start:].count(")") > word[start:].count("(") and word.endswith(")") and len(word) > 2)
        return piece[0][:start] + code(word[start:end].replace("`", inner_tick)) + piece[0][end:]

    return _PIECE.sub(safe, clip(text, LONGEST_PROSE).strip())


def link(address: str) -> str:
    return f"<{address}>" if WEB_LINK.fullmatch(address) else code(address)


def block(lines: Iterable[str]) -> str:
    body = "\n".join(clip(line, LONGEST_LINE) for line in lines)
    fence = "`" * max(3, 1 + _longest_run(body))
    return f"{fence}text\n{body}\n{fence}"


def folded(label: str, body: str) -> str:
    """Return `body` in a collapsed section. `label` is not escaped, so it must be hangdoc's own words."""
    return f"<details><summary>{label}</summary>\n\n{body}\n\n</details>"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
