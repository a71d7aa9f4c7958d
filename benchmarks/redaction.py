"""How often a random token with no name beside it is missed: ten or more of its characters in a row come through."""

import random
import string

from hangdoc.report.secrets import MASK, Scrubber

TOKENS = 2000
LENGTHS = (12, 16, 20, 24, 32)
ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = {
    "letters and digits": ALPHANUMERIC,
    "base64": ALPHANUMERIC + "+/",
    "hex": "0123456789abcdef",
    "lower case": string.ascii_lowercase,
    "with signs": ALPHANUMERIC + "!#$%^&*@",
}


def is_missed(token: str) -> bool:
    return max(map(len, Scrubber()(token).split(MASK))) >= 10


def main() -> None:
    chance = random.Random(0)
    print(f"| Missed of {TOKENS:,}, by length | {' | '.join(map(str, LENGTHS))} |\n|---{'|---' * len(LENGTHS)}|")
    for name, alphabet in ALPHABETS.items():
        counts = (sum(is_missed("".join(chance.choices(alphabet, k=size))) for _ in range(TOKENS)) for size in LENGTHS)
        print(f"| {name} | {' | '.join(map(str, counts))} |")


if __name__ == "__main__":
    main()
