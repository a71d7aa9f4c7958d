"""Lists the variables, tensors and arrays that are alive in the job. The hook loads it only after a failure.

It reads sizes and shapes, never values, and imports no framework. Objects are told by their type, so that no proxy or
property of the job's is set off.
"""

import gc
import sys
import time
from collections import deque
from itertools import islice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType, TracebackType
    from typing import Any

    # The hook puts this among the module's globals before it runs the file.
    from hangdoc.hook._hangdoc_hook import raised_by_job

    Measure = tuple[object, tuple[int, ...], str, str, int]

SECONDS_TO_NAME, SECONDS_IN_ALL = 2.0, 6.0
MOST_ROWS = 12
MOST_VISITED = 300_000
FEW = 4
"""The items of a container longer than this share one name, such as `batches[*]`."""
LONGEST_NAME = 70
SMALLEST_BYTES = 1 << 20
BATCH = 2000
HOST = "host"
WEIGHTS, OPTIMISER, OTHERS = "weights", "optimiser", "others"

# By top-level package and name of a base class. The first that fits counts.
KINDS = (
    (("numpy",), ("ndarray",), "numpy"),
    (("builtins",), ("bytes", "bytearray"), "bytes"),
    (("tensorflow", "tensorflow_core"), ("DistributedVariable", "AutoCastVariable", "_UnreadVariable"), "alias"),
    (("keras", "tf_keras"), ("AutoCastVariable",), "alias"),
    (("tensorflow", "tensorflow_core"), ("BaseResourceVariable", "ResourceVariable", "RefVariable"), "variable"),
    (("tensorflow", "tensorflow_core"), ("_EagerTensorBase",), "eager"),
    (("keras",), ("Variable", "KerasVariable"), "keras"),
    (("torch",), ("Tensor",), "torch"),
    (("jax", "jaxlib"), ("ArrayImpl",), "jax"),
    (("keras", "tf_keras", "tensorflow", "torch"), ("BaseOptimizer", "_BaseOptimizer", "Optimizer"), "optimiser"),
    (("keras", "tf_keras", "tensorflow"), ("OptimizerV2",), "optimiser"),
    (("builtins",), ("module", "type", "function"), "code"),
)
OPTIMISER_STATE = ("_variables", "_weights", "_slots", "state")
TORCH_REGISTRIES = ("_modules", "_parameters", "_buffers")


def _numpy(array: "Any") -> "Measure | None":
    while isinstance(array.base, sys.modules["numpy"].ndarray):
        array = array.base
    # Any other base is a mapped file, or something that is counted itself.
    return (id(array), array.shape, array.dtype.name, HOST, array.nbytes) if array.base is None else None


def _bytes(data: "Any") -> "Measure | None":
    return (id(data), (len(data),), "bytes", HOST, len(data)) if len(data) >= SMALLEST_BYTES else None


def _tensorflow(tensor: "Any") -> "Measure | None":
    dtype, shape = tensor.dtype.base_dtype, tuple(tensor.shape.as_list())
    if dtype.name in ("resource", "variant", "string"):
        return None
    size = dtype.size
    for length in shape:
        size *= length
    return id(getattr(tensor, "_handle", tensor)), shape, dtype.name, tensor.device.rpartition("device:")[2], size


def _torch(tensor: "Any") -> "Measure | None":
    device = tensor.device
    if device.type == "meta":
        return None
    storage = tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage()
    place = HOST if device.type == "cpu" else f"{device.type.replace('cuda', 'gpu').upper()}:{device.index or 0}"
    dtype = str(tensor.dtype).rpartition(".")[2]
    return (place, storage.data_ptr()), tuple(tensor.shape), dtype, place, storage.size() * storage.element_size()


def _jax(array: "Any") -> "Measure | None":
    if array.is_deleted():
        return None
    device = min(array.devices(), key=lambda each: each.id)
    return id(array), array.shape, array.dtype.name, f"{device.platform.upper()}:{device.id}", array.nbytes


MEASURES = {
    "numpy": _numpy,
    "bytes": _bytes,
    "variable": _tensorflow,
    "eager": _tensorflow,
    "torch": _torch,
    "jax": _jax,
}


class _Kinds(dict):  # type: ignore[type-arg]
    """Remembers the kind of each type. The key is the type's id, since a metaclass may make a type unhashable."""

    def of(self, thing: object) -> str:
        cls = type(thing)
        kind: str | None = self.get(id(cls))
        if kind is None:
            bases = [(str(getattr(b, "__module__", "")), b.__name__) for b in cls.__mro__]
            fitting = (
                kind
                for packages, names, kind in KINDS
                if any(name in names and module.partition(".")[0] in packages for module, name in bases)
            )
            kind = self[id(cls)] = next(fitting, "")
        return kind


def _attributes(thing: object) -> "dict[Any, Any]":
    try:
        found = object.__getattribute__(thing, "__dict__")
    except Exception as error:
        if raised_by_job(error):
            raise
        return {}
    return found if type(found) is dict else {}


def _parts(thing: "Any", name: str) -> "Iterator[tuple[str, Any]]":
    """Yield the items and attributes of an object, each with the expression that leads to it."""
    cls = type(thing)
    if issubclass(cls, dict):
        owner, _, last = name.rpartition(".")
        for key, value in list(islice(dict.items(thing), MOST_VISITED)):
            if last in TORCH_REGISTRIES and type(key) is str:
                yield f"{owner}.{key}", value
            elif type(key) is str and key.isidentifier() and dict.__len__(thing) <= 4 * FEW:
                yield f"{name}[{key!r}]", value
            else:
                yield f"{name}[*]", value
    for base in (list, tuple, deque, set):
        if issubclass(cls, base):
            items = list(islice(base.__iter__(thing), MOST_VISITED))
            for index, value in enumerate(items):
                yield f"{name}[{index if len(items) <= FEW else '*'}]", value
    for key, value in list(_attributes(thing).items()):
        if type(key) is str:
            yield f"{name}.{key}", value


def _frames(error: "BaseException | None") -> "list[FrameType]":
    """Return the frames of the error's traceback, innermost first, and then those of every thread."""
    frames: list[FrameType] = []
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback: TracebackType | None = error.__traceback__
        while traceback:
            frames.insert(0, traceback.tb_frame)
            traceback = traceback.tb_next
        error = error.__cause__ if error.__cause__ is not None else error.__context__
    frame: FrameType | None
    for frame in sys._current_frames().values():
        while frame:
            frames.append(frame)
            frame = frame.f_back
    return [frame for frame in frames if "_hangdoc_" not in frame.f_code.co_filename]


def _spent() -> float:
    """Return this thread's CPU time. Limits are measured in it so that a busy machine gets the same listing."""
    return time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID)


class Census:
    def __init__(self) -> None:
        self._began = _spent()
        self._kinds = _Kinds()
        self._found: dict[int, Any] = {}
        self._names: dict[int, str] = {}
        self._groups: dict[int, str] = {}
        self.partial = False

    def name_from(self, frames: "list[FrameType]") -> None:
        """Name the objects that these frames lead to.

        The search is breadth first, so each gets its shortest name, and one from the job's own code if it has any.
        """
        library = [f for f in frames if "-packages/" in f.f_code.co_filename or "/lib/python" in f.f_code.co_filename]
        own = [frame for frame in frames if frame not in library]
        scopes = [*(f.f_locals for f in own), *(f.f_globals for f in own), _attributes(sys.modules.get("__main__"))]
        roots = [(str(name), value) for scope in scopes for name, value in list(scope.items())]
        # A notebook keeps each result under names such as `_` and `_7` as well.
        roots.sort(key=lambda root: root[0].startswith("_"))
        inner = [(f"{name} in {f.f_code.co_name}", value) for f in library for name, value in list(f.f_locals.items())]
        seen: set[int] = set()
        queue = deque(root for root in roots if not root[0].startswith("__"))
        while queue and len(seen) < MOST_VISITED and _spent() - self._began < SECONDS_TO_NAME:
            name, thing = queue.popleft()
            kind = self._kinds.of(thing)
            if id(thing) not in seen and kind != "code":
                seen.add(id(thing))
                self._note(thing, name)
                if kind in ("", "optimiser") and len(queue) < MOST_VISITED and len(name) < 4 * LONGEST_NAME:
                    queue.extend(_parts(thing, name))
        for name, thing in (*queue, *inner):
            self._note(thing, name)

    def sweep(self) -> None:
        """Find the arrays that have no name, through the garbage collector.

        It does not track arrays, nor containers that hold nothing else, but it tracks their holders.
        """
        pending, seen = gc.get_objects(), set()
        kinds = self._kinds
        while pending:
            if _spent() - self._began > SECONDS_IN_ALL:
                self.partial = True
                return
            batch = pending[-BATCH:]
            del pending[-BATCH:]
            for thing in batch + gc.get_referents(*(thing for thing in batch if thing is not pending)):
                cls = type(thing)
                if cls is dict or cls is tuple:
                    if not gc.is_tracked(thing) and id(thing) not in seen:
                        seen.add(id(thing))
                        pending.append(thing)
                elif cls is not str and kinds.get(id(cls)) not in ("", "code"):
                    self._note(thing, "")

    def _note(self, thing: object, name: str) -> None:
        kind = self._kinds.of(thing)
        if kind in MEASURES or kind in ("keras", "optimiser"):
            self._found[id(thing)] = thing
            if name:
                self._names.setdefault(id(thing), name)

    def _classify(self, thing: "Any") -> None:
        kind, key = self._kinds.of(thing), id(thing)
        if kind == "keras" and thing._value is not None:
            self._note(thing._value, "")
            self._names[id(thing._value)] = thing.path
            self._groups.setdefault(id(thing._value), WEIGHTS)
        elif kind == "variable" and key not in self._groups:
            self._groups[key] = WEIGHTS
            if not thing.name.startswith("Variable") or key not in self._names:
                self._names[key] = thing.name.partition(":")[0]
        elif kind == "torch":
            if type(thing).__name__ == "Parameter":
                self._groups.setdefault(key, WEIGHTS)
            if thing.is_leaf and thing.grad is not None:
                self._note(thing.grad, self._names.get(key, "") + ".grad")

    def _claim(self, state: "Any", depth: int = 3) -> None:
        kind = self._kinds.of(state)
        if kind:
            self._groups[id(_attributes(state).get("_value") if kind == "keras" else state)] = OPTIMISER
        elif depth and issubclass(type(state), (dict, list)):
            for _, part in _parts(state, ""):
                self._claim(part, depth - 1)

    def _measured(self) -> "Iterator[tuple[str, str, Measure]]":
        for thing in list(self._found.values()):
            _attempt(self._classify, thing)
        for thing in self._found.values():
            if self._kinds.of(thing) == "optimiser":
                for attribute in OPTIMISER_STATE:
                    _attempt(self._claim, _attributes(thing).get(attribute))
        counted = set()
        # Of several views of one buffer, a variable or a named one speaks for it.
        for key in sorted(self._found, key=lambda key: (key not in self._groups, key not in self._names)):
            if _spent() - self._began > 1.5 * SECONDS_IN_ALL:
                self.partial = True
                return
            measure = MEASURES.get(self._kinds.of(self._found[key]))
            found = _attempt(measure, self._found[key]) if measure else None
            if found and found[0] not in counted:
                counted.add(found[0])
                yield self._names.get(key, ""), self._groups.get(key, OTHERS), found

    def summary(self) -> "dict[str, Any]":
        """Return the largest rows and the totals, in the form that `hangdoc.model.memory` reads."""
        rows: dict[tuple[Any, ...], list[Any]] = {}
        totals: dict[tuple[str, str], list[Any]] = {}
        for name, group, (_, lengths, dtype, device, size) in self._measured():
            shape = tuple(map(int, lengths))
            short = name if len(name) <= LONGEST_NAME else "…" + name[1 - LONGEST_NAME :]
            row = rows.setdefault((name or shape, group, dtype, device), [group, device, 0, 0, short, dtype, shape])
            row[6] = shape if row[6] == shape else None
            for each in (row, totals.setdefault((group, device), [group, device, 0, 0])):
                each[2] += 1
                each[3] += int(size)
        largest = sorted(rows.values(), key=lambda row: -row[3])[:MOST_ROWS]
        return {"largest": largest, "totals": list(totals.values()), "partial": self.partial}


def _attempt(function: "Any", thing: object) -> "Any":
    """Return `function(thing)`, or None if that fails: an object may be half built, or be the result that failed."""
    try:
        return function(thing)
    except Exception as error:
        if raised_by_job(error):
            raise
        return None


def _own_figures() -> "dict[str, int]":
    with open("/proc/self/status") as status:
        fields = dict(line.split()[:2] for line in status if line.startswith("Vm"))
    return {"resident_bytes": int(fields["VmRSS:"]) << 10, "data_bytes": int(fields["VmData:"]) << 10}


def take(error: "BaseException | None") -> "dict[str, Any]":
    figures = _attempt(lambda _: _own_figures(), None) or {}
    census = Census()
    _attempt(census.name_from, _frames(error))
    census.sweep()
    return dict(census.summary(), **figures)
