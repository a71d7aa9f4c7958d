"""Find the secrets in a text by their shape, or by the name that stands beside them.

Every repetition before a secret is bounded, so that the time taken is linear in the text.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hangdoc.formats.patterns import built_in

MASK = "[redacted]"
SETTING = re.compile(r"true|false|none|null|enabled|disabled|default|required", re.IGNORECASE)

WORD = (
    r"(?:pass(?:word|wd|phrase)|secret|credentials?|(?<!eos.)(?<!bos.)(?<!pad.)(?<!unk.)token|authorization|cookie"
    r"|(?:api|access|secret|private|account|auth|license|signing|encryption|master|client|storage|subscription|wandb)"
    r"[_. -]?key(?:[_ -]?id)?"
    r"|(?<![a-z])(?:pass|pwd|pw|auth|sig|pat)|(?<=amz-)signature|(?<=goog-)signature|(?<=[?&])(?:key|signature))"
)
"""The end of a name whose value is a secret, whatever it looks like."""
_NOT_SECRET = ("cache", "hash", "public", "idempotency", "partition", "rendezvous", "store", "rng", "sort", "primary")
KEY = "".join(f"(?<!{word}.)" for word in _NOT_SECRET) + r"(?:(?<![a-z])key|(?-i:(?<=[a-z])Key))"
"""The end of a name whose value is a secret only if it looks random, since most keys are a dictionary's."""

_QUOTED = r"""(?P<secret>"[^"]{1,4096}"|'[^']{1,4096}')"""
_VALUE = r"""(?P<secret>"[^"]{1,4096}"|'[^']{1,4096}'|["']?[^\s"'%s]+)"""
_IS = (
    r"""\\?['"]?\]?(?::\s?(?:str|bytes|Optional\[str\]|Final)(?: \| None)?)?"""
    r"""[ \t]{0,100}(?:=>|=(?![=>])|:(?!:))[ \t]{0,100}"""
    r"(?![ \t]|bearer |basic |token |str\b|\[redacted\]|(?<== )[\w.]{1,100}[(\[]|\w{0,40}\(\s?b?['\"])b?"
)
_APART = r"""['"]?(?:[ \t]{0,100}(?:\.{3,100}|[|│┃║])[ \t]{0,100}|\t[ \t]{0,100}| {2,100})(?![\s.|│┃║:=])"""
_WORDS_AND_NUMBERS = re.compile(
    r"(?:(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15})\d{0,4}[a-z]?(?:[_./:-]+|$)|\d{1,8}(?:[_./:-]+|$))+"
)
_CAMEL_CASE = re.compile(r"[a-z]{0,15}(?:[A-Z][a-z]{2,15})+")
_COLOUR = re.compile(r"(?:\x1b|\\x1b|\\033|\\u001b)\[[\d;]{0,40}m")
_MAY_HOLD_ONE = re.compile(r"[=@\s-]|(?<!:):(?!:)|[/\\]|_\w{20}|AIza|ya29|dapi|A[KS]IA|eyJ|\.\.\.|[|│┃║]")


class Shape(NamedTuple):
    trigger: str
    """A quick test of the text in lower case. The pattern is compiled only once some text has passed that."""
    pattern: str
    if_random: bool = False
    """Whether only a value that looks random counts."""


_NAMES = (
    r"(?:pass(?:word|wd|phrase)?|secret|credentials?|token|auth(?:orization)?|cookie|key(?:.?id)?|pwd?"
    r"|sig(?:nature)?|pat)"
)
_NAMED = _NAMES + r"(?:[^\w:(<,/)]|:(?!:))"
_SHAPES = (
    Shape("@", r"://[^\s/:@]{0,200}:(?!\d{1,5}/)(?P<secret>[^\s@]{0,300}[^\s/]{1,300})@"),
    Shape("@", r"://(?P<secret>[\w.~%-]{20,1000})@"),
    Shape("://", r"\b(?:slack|discord|tgram|msteams|workflows|pover|pbul|pagerduty)://(?P<secret>[\w:@/.-]{8,})"),
    Shape(
        "/services/|hook|/bot|/with/key/|hc-ping",
        r"(?:hooks\.slack\.com/\w{1,20}|/services(?=/T[A-Z\d]{1,20}/B)|/api/webhooks|/webhookb2|/IncomingWebhook|/with/key"
        r"|/hooks/catch|/bot/v\d/hook|hc-ping\.com)/(?P<secret>[\w/@-]+)",
    ),
    Shape("/bot", r"/bot(?P<secret>\d{5,16}(?::|%3A)[\w-]{10,})"),
    Shape("hook", r"/(?:web)?hooks?/(?P<secret>[A-Za-z\d-]{16,})(?![\w.])", if_random=True),
    Shape("bearer|authoriz", r"(?:[Bb]earer|(?i:authorization)\W{1,5}(?:Basic|[Tt]oken)) +(?P<secret>[\w.~+/=-]{8,})"),
    Shape("cookie", r"""(?i)cookie['"]?: ?b?['"]?(?P<secret>[\w.-]{1,100}=[^\n'"]+)"""),
    Shape("cookie", r"(?i)cookies['\"]? ?[=:] ?(?:\{|dict\()(?P<secret>[^})\n]+)"),
    Shape("<cookie", r"<Cookie [\w.-]{1,100}=(?P<secret>\S+)"),
    Shape("curl", r"\bcurl\b.{0,200}? (?:-u|--user) ['\"]?[^\s:]{1,200}:(?P<secret>[^\s'\"]+)"),
    Shape("curl", r"\bcurl\b.{0,200}? (?:-b|--cookie) " + _VALUE % ""),
    Shape("login|sshpass|mysql", r"\b(?:login|sshpass|mysql\w{0,8})\b.{0,200}? -p ?(?!-)" + _VALUE % ""),
    Shape("redis-cli", r"\bredis-cli\b.{0,200}? -a " + _VALUE % ""),
    Shape(
        "-stdin|-with-token", rf"\b(?:echo|printf)(?: -n| %s)? {_VALUE % ''}(?= ?\|.{{0,200}}?(?:-stdin|-with-token))"
    ),
    Shape("login", r"\blogin(?: --(?:host|url) \S{1,200}| --[\w-]{1,30}(?:=\S{1,200})?){0,4} " + _VALUE % "", True),
    Shape("login", rf"\blogin\(b?{_QUOTED}(?=\))", if_random=True),
    Shape("auth|login", rf"""(?:auth['"]? ?[=:] ?\w{{0,40}}|Auth|login)\(\s?b?['"][^'"]{{0,200}}['"], ?b?{_QUOTED}"""),
    Shape(
        rf"(?<!\w)-.{{0,70}}(?:{_NAMES}|notify)",
        rf"(?i)(?<![\w-])--?(?:[\w.-]{{0,60}}{WORD}|key|notify)(?:['\"], b?(?=['\"])| +|=)(?!-){_VALUE % ''}",
    ),
    Shape(
        r"(?<!\w)-.{0,70}key",
        rf"(?i)(?<![\w-])--?[\w.-]{{0,60}}{KEY}(?:['\"], b?| +)(?!-){_VALUE % ''}",
        if_random=True,
    ),
    Shape(_NAMES + "=", rf"(?i)[?&;][\w.-]{{0,60}}?{WORD}={_VALUE % '&;'}"),
    Shape(_NAMED, rf"(?i){WORD}{_IS}{_VALUE % ''}"),
    Shape("_key", r"[A-Z]_KEY=" + _VALUE % ""),
    Shape(r"key[^\w:(<,/)]|key:(?!:)|session_?id", rf"(?i)(?:{KEY}|session_?id){_IS}{_VALUE % ',;'}", if_random=True),
    Shape("pass", rf"(?i)pass(?:word|wd|phrase){_APART}{_VALUE % '|│┃║'}"),
    Shape(_NAMED, rf"(?i)(?:{WORD}|{KEY})(?:{_APART}| is:? | ){_VALUE % '|│┃║'}", if_random=True),
    Shape(_NAMED, rf"""(?i)(?:{WORD}|{KEY})['"], ?(?:type=str, )?(?:default=)?b?{_QUOTED}""", if_random=True),
    Shape(
        r"[_.-]|aiza|dapi|a[ks]ia",
        r"(?<![A-Za-z0-9])(?P<secret>(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[abeprs]-|pypi-|npm_|gsk_"
        r"|nvapi-|wandb_v1_|AIza|ya29\.|dapi|dckr_pat_|xai-|r8_)(?=[\w-]{0,60}?[A-Z0-9])"
        r"(?![a-z]{1,60}[_-][a-z]{1,60}[_-](?![a-zA-Z0-9]{16}))[\w-]{20,}"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}|eyJ[\w-]{8,2000}\.eyJ[\w.-]+)",
    ),
    Shape("private key", r"PRIVATE KEY-----(?P<secret>(?:\\n|\s)[\w+/=\\\s]{16,})"),
)


def masked(text: str) -> str:
    """Return the text without its secrets. If it had any, it also loses its colours, which may stand before them."""
    result = colourless = _COLOUR.sub("", text)
    for shape in _possible(colourless):
        result = built_in(shape.pattern).sub(lambda match, shape=shape: _masked(match, shape), result)  # type: ignore[misc]
    return text if result == colourless else result


def secrets_in(text: str) -> Iterator[str]:
    text = _COLOUR.sub("", text)
    for shape in _possible(text):
        yield from (
            match["secret"].strip("'\"") for match in built_in(shape.pattern).finditer(text) if _counts(match, shape)
        )


def looks_random(value: str) -> bool:
    """Return whether a value is neither short, nor a number, a path, an expression or a name made of words."""
    value = value.strip("'\",;.)]}")
    if (
        len(value) < 8
        or not re.fullmatch(r"[^\s(\[{<]+", value)
        or value.startswith(("/", "./", "~", "0x", "$", "http"))
    ):
        return False
    start = value[:200].lstrip("_-")
    is_number = re.fullmatch(r"[\d.,:+-]{1,15}(?:e[+-]?\d{1,3})?", value)
    return not (is_number or _WORDS_AND_NUMBERS.fullmatch(start) or _CAMEL_CASE.fullmatch(start))


def _possible(text: str) -> list[Shape]:
    lowered = text.lower()
    return [shape for shape in _SHAPES if built_in(shape.trigger).search(lowered)] if _MAY_HOLD_ONE.search(text) else []


def _masked(match: re.Match[str], shape: Shape) -> str:
    if not _counts(match, shape):
        return match[0]
    start, end = match.span("secret")
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _counts(match: re.Match[str], shape: Shape) -> bool:
    """Return whether a match is a secret, unlike `use_auth_token=True` or a language model's `ms per token: 31.5`."""
    value = match["secret"].strip(",;)")
    is_count = match[0][:5].lower() == "token" and re.fullmatch(r"[\d.]{1,7}\w{0,2}", value)
    if is_count or SETTING.fullmatch(value) or value.strip("[]}") == MASK.strip("[]"):
        return False
    return not shape.if_random or looks_random(value)
