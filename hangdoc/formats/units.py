"""Byte sizes and durations, as people and frameworks write them."""

import re

_PREFIXES = "KMGTPE"
_SIZE = (
    r"(?P<number>(?:\d{1,3}(?:,\d{3}){1,9}|\d{1,40})(?:\.\d{0,20})?(?:e\+?\d\d?)?) ?"
    r"(?:(?P<prefix>[KMGTPE])i?)?(?:B|bytes?)?"
)


def parse_size(text: str) -> int:
    """The bytes in `512`, `4G`, `48.05GiB` or `4278 MB`, or ValueError.

    Every prefix is a power of 1024, which is what TensorFlow, the kernel and Slurm mean by `MB` and `kB`.
    """
    from fractions import Fraction  # Slow to import, and `run` starts without it.

    match = re.fullmatch(_SIZE, text.strip(), re.IGNORECASE | re.ASCII)
    if not match:
        raise ValueError(f"{text!r} is not a size such as 512M or 4GiB")
    power = _PREFIXES.index(match["prefix"].upper()) + 1 if match["prefix"] else 0
    return round(Fraction(match["number"].replace(",", "")) * (1 << 10 * power))


def format_size(size: int) -> str:
    """Write a number of bytes as `512 B` or `48.1 GiB`."""
    if size < 1024:
        return f"{size} B"
    for power, prefix in enumerate(_PREFIXES, start=1):
        scaled = size / (1 << 10 * power)
        if round(scaled, 1) < 1024:
            return f"{scaled:.1f} {prefix}iB"
    return f"{size:.1e} B"


def parse_duration(text: str) -> float:
    """The seconds in `90`, `90s`, `5m` or `1h30m`, or ValueError."""
    number = r"(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})"
    match = re.fullmatch(rf"(?:{number}d)?(?:{number}h)?(?:{number}m)?(?:{number}s?)?", text.strip(), re.ASCII)
    if not match or not any(match.groups()):
        raise ValueError(f"{text!r} is not a duration such as 90, 90s, 5m or 1h30m")
    return sum(float(part or 0) * unit for part, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True))


def format_duration(seconds: float) -> str:
    """Write a number of seconds as `12 s`, `3 min` or `2 h 5 min`."""
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(int((seconds + 0.5) // 60), 60)
    return " ".join(f"{count} {unit}" for count, unit in ((hours, "h"), (minutes, "min")) if count)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def format_step_time(seconds: float) -> str:
    """Write a number of seconds as `format_duration` does, but a short time as `0.082 s` or `2.5 s`."""
    return f"{max(seconds, 0.0001):.2g} s" if seconds < 9.95 else format_duration(seconds)


def format_rate(steps_a_second: float) -> str:
    if steps_a_second < 1:
        return f"{format_step_time(1 / max(steps_a_second, 1e-9))} a step"
    return f"{steps_a_second:,.{0 if steps_a_second >= 100 else 1}f} steps a second"
