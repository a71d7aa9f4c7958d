"""Give `analyze` a text in each of the ways in which people save and paste it."""

import pytest

from hangdoc import api

SAVED_AS = {
    "plain": lambda text: text.encode(),
    "CRLF and UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "coloured": lambda text: "".join(f"\x1b[31m{line}\x1b[0m\n" for line in text.splitlines()).encode("utf-8-sig"),
    "torchrun": lambda text: "".join(f"[rank3]: {line}\n" for line in text.splitlines()).encode(),
    "srun": lambda text: "".join(f" 7: {line}\n" for line in text.splitlines()).encode(),
}


@pytest.fixture(params=SAVED_AS)
def analyze(request, tmp_path):
    def analyze(text):
        (path := tmp_path / "input").write_bytes(SAVED_AS[request.param](text + "\n"))
        return api.analyze(path)

    return analyze
