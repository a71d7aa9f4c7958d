"""Read what the cells of a saved notebook have printed, as if it were a log."""

import re

import msgspec

from hangdoc.model.errors import HangdocError

LARGEST = 256 << 20
_START = re.compile(rb'\s*\{\s*"(?:cells|metadata|nbformat)".*?"cell_type"\s*:', re.DOTALL)


class Output(msgspec.Struct):
    text: str | list[str] = ""
    ename: str = ""
    evalue: str = ""
    traceback: list[str] = []


class Cell(msgspec.Struct):
    outputs: list[Output] = []


class Notebook(msgspec.Struct):
    cells: list[Cell]


def is_notebook(head: bytes) -> bool:
    return bool(_START.match(head))


def printed_by(data: bytes, name: str) -> bytes:
    """Return each cell's streams and errors. An error is stored twice, as a value and in its traceback."""
    if len(data) > LARGEST:
        raise HangdocError(f"{name} is larger than the {LARGEST >> 20} MiB that a notebook may be; clear its images")
    try:
        notebook = msgspec.json.decode(data.decode(errors="replace"), type=Notebook)
    except (msgspec.DecodeError, RecursionError) as error:
        raise HangdocError(f"{name} is a notebook that is damaged, cut off or older than format 4 ({error})") from None
    texts = []
    for output in (output for cell in notebook.cells for output in cell.outputs):
        if output.ename:
            texts.append("\n".join(output.traceback or [f"{output.ename}: {output.evalue}"]) + "\n")
        else:
            texts.append("".join(output.text).removesuffix("\n") + "\n")
    return "".join(texts).encode(errors="replace")
