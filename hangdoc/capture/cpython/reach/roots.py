"""Find where the walk of a thread or of a signal handler starts."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from hangdoc.capture.cpython import frames as interpreter_frames
from hangdoc.capture.cpython.heap import Heap
from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.cpython.reach import nodes
from hangdoc.capture.cpython.reach.callables import HOOK, Name
from hangdoc.capture.cpython.reach.frames import Frame, held_by, read_frame
from hangdoc.capture.cpython.reach.graph import Graph
from hangdoc.capture.cpython.reach.knowledge import knowledge
from hangdoc.capture.cpython.reach.modules import Modules, Origin
from hangdoc.capture.cpython.reach.nodes import Links, Mark, Node, Runs
from hangdoc.linux.memory import WORD, Unreadable
from hangdoc.linux.tasks import Task

REREADS = 20
LONGEST_NAME = 1 << 16
WRAPPERS = 2
STATE_SIZE = 400
BOOTSTATE_WORDS = 6
C_STACK_SEARCHED = 256 << 10


class PythonThread(NamedTuple):
    ident: int
    state: int
    frames: list[Frame]
    """The innermost comes first."""


def read_thread(graph: Graph, objects: Objects, ident: int) -> PythonThread:
    """Read a thread's frames, again and again until it has had the same ones before and after."""
    state = interpreter_frames.thread_state(objects, ident)
    for _ in range(REREADS):
        try:
            addresses = interpreter_frames.frames(objects, state)
            frames = [read_frame(graph.heap, graph.modules, at, innermost=at == addresses[0]) for at in addresses]
            if interpreter_frames.frames(objects, state) == addresses:
                return PythonThread(ident, state, frames)
        except Unreadable:
            continue
    raise Unreadable("a stack that keeps changing")


def thread_roots(graph: Graph, thread: PythonThread, task: Task | None, is_main: bool) -> Links:
    """Return all that a thread holds, and what it would use if an exception ended it."""
    always: list[Node] = [*knowledge().called_from_c, *graph.modules.values(knowledge().used_by_threads)]
    keys = _thread_keys(graph, thread)
    always += [*keys, *_context(graph, thread)]
    # The thread drops its local values as it ends, which runs their finalisers, so it reaches them without naming them.
    always += [int(key.value) for key in keys if graph.heap.type_name(int(key.value)) == nodes.LOCAL_DUMMY]
    for frame in thread.frames:
        always += held_by(graph.heap, graph.modules, frame)
        if graph.modules.namespace(frame.runs.globals).name == "multiprocessing.process" and is_main:
            break  # A forked worker never returns to the frames that it has from its parent.
        if frame.origin is Origin.LIBRARY:
            always.append(Mark(nodes.OWN_PACKAGE, graph.modules.namespace(frame.runs.globals).package))
    by_threading = thread.frames and graph.modules.namespace(thread.frames[-1].runs.globals).name == "threading"
    if not is_main and not by_threading:
        always += _on_c_stack(graph, thread, task)
    elif not thread.frames:
        always.append(nodes.NOT_BEGUN)
    return Links(always)


def handler_roots(graph: Graph, handler: int, main: PythonThread | None, loops: list[int]) -> Links:
    """Return a handler, and what it finds by running in the main thread, where `loops` are running."""
    if not main:
        return Links([nodes.NOT_BEGUN])
    always: list[Node] = [handler, *knowledge().called_from_c, *_thread_keys(graph, main)]
    for name in functions_of(graph, handler):
        if name.origin is Origin.LIBRARY and name.full not in knowledge().reporters_of_failure:
            always.append(Mark(nodes.OWN_PACKAGE, name.package))
    conditional: list[tuple[Node, Node]] = [(nodes.ASYNCIO, loop) for loop in loops]
    conditional += [(name, context) for context in _context(graph, main) for name in ("get", "copy_context")]
    return Links(always, conditional)


def remains(heap: Heap, modules: Modules, variable: str) -> Iterator[tuple[str, Links]]:
    """Yield each thread or task in one of the hook's lists: its name, its code and what is left of its objects."""
    with suppress(Unreadable, ValueError):
        for notes in modules.values([f"{HOOK}.{variable}"]):
            for name, ran, held in map(heap.tuple_items, heap.list_items(notes)):
                frames = map(heap.tuple_items, heap.list_items(ran))
                code = [Runs(code, int(heap.text(namespace))) for code, namespace in frames]
                yield heap.read_text(name, LONGEST_NAME), Links([*code, *heap.list_items(held)])


def functions_of(graph: Graph, handler: int) -> list[Name]:
    """Return the names of a handler's function or class, which may lie behind a partial and a bound method."""
    parts = [handler]
    for _ in range(WRAPPERS):
        wrappers = [part for part in parts if not graph.callables.name(part)]
        parts = [part for part in parts if part not in wrappers]
        for wrapper in wrappers:
            if wrapper == handler or graph.heap.type_name(wrapper) == "method":
                parts += [part for part in graph.links(wrapper).always if isinstance(part, int)]
    return [name for name in map(graph.callables.name, parts) if name]


def _thread_keys(graph: Graph, thread: PythonThread) -> list[Mark]:
    """Return the thread's keys to `threading.local` objects, which its state holds in a field or in its dict."""
    heap = graph.heap
    keys = heap.memory.pointers(thread.state, STATE_SIZE) if heap.layout.minor >= 12 else []
    if table := heap.memory.word(thread.state + heap.offsets.state_dict):
        keys += [value for _, value in heap.dict_entries(table)]
    return [Mark(nodes.THREAD_KEY, key) for key in keys]


def _context(graph: Graph, thread: PythonThread) -> list[Node]:
    offset = graph.heap.offsets.state_context
    return [*graph.heap.objects_among([graph.heap.memory.word(thread.state + offset)])] if offset else []


def _on_c_stack(graph: Graph, thread: PythonThread, task: Task | None) -> list[Node]:
    """Return the function and the arguments of a thread that `threading` did not start.

    `_thread` keeps them in a record beside the thread's state. Of a thread that C code started, every object on the
    stack is taken. glibc puts a thread's stack just below its descriptor.
    """
    heap, mapping = graph.heap, graph.space.at(thread.ident)
    if not mapping:
        return [nodes.TORN]
    bottom = max(mapping.start, thread.ident - C_STACK_SEARCHED)
    if task and task.syscall and bottom < task.syscall.sp < thread.ident:
        bottom = task.syscall.sp
    pointers = heap.memory.pointers(bottom, thread.ident - bottom)
    found: list[Node] = []
    for pointer in pointers:
        place = graph.space.at(pointer)
        if place and place is not mapping and place.path in ("", "[heap]") and not heap.type_of(pointer):
            record = heap.memory.pointers(pointer, BOOTSTATE_WORDS * WORD)
            held = heap.objects_among(record) if thread.state in record else []
            if len(held) >= 2 and heap.type_name(held[1]) == "tuple":
                found += held[:2] + [keywords for keywords in held[2:3] if heap.type_name(keywords) == "dict"]
    if found:
        return found
    modules = graph.modules
    return [
        each for each in heap.objects_among(pointers) if each != modules.registry and not modules.is_modules_dict(each)
    ]
