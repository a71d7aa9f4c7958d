"""The JSON Schema of `report.json`, made from the model. Run as a module, it prints it."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec

from hangdoc.model.diagnosis import Diagnosis
from hangdoc.model.record import Record
from hangdoc.model.snapshot import Snapshot
from hangdoc.report.document import FORMAT, Extras, Header

_PARTS = (Header, Diagnosis, Extras, Snapshot)
_CONTRACT = ["format", "verdict", "findings", "oom", "processes"]


def schema() -> dict[str, Any]:
    _, definitions = msgspec.json.schema_components(_PARTS, ref_template="#/$defs/{name}")
    for record in Record.__subclasses__():
        properties = definitions.get(record.__name__, {}).get("properties", {})
        for name, text in _documented_fields(record):
            properties.get(name, {})["description"] = text
    keys = {name: key for part in _PARTS for name, key in definitions.pop(part.__name__)["properties"].items()}
    keys["format"]["const"] = FORMAT
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "hangdoc's report.json",
        "type": "object",
        "required": _CONTRACT,
        "properties": keys,
        "$defs": dict(sorted(definitions.items())),
    }


def _documented_fields(record: type) -> Iterator[tuple[str, str]]:
    """Yield each documented field's name and docstring. They come from the source, since Python does not keep them."""
    (definition,) = ast.parse(inspect.getsource(record)).body
    for field, following in pairwise(ast.iter_child_nodes(definition)):
        match field, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                yield name, " ".join(text.split())


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
