"""Say where each node leads. An object is read once, however many threads reach it."""

from ctypes import c_int8

from hangdoc.capture.cpython import heap_layouts as layouts
from hangdoc.capture.cpython import layouts as base
from hangdoc.capture.cpython.heap import Heap, TooLarge, Type
from hangdoc.capture.cpython.reach import nodes
from hangdoc.capture.cpython.reach.callables import BUILTINS, HOOK, Callables
from hangdoc.capture.cpython.reach.classes import Classes
from hangdoc.capture.cpython.reach.code import name_in
from hangdoc.capture.cpython.reach.frames import held_by, read_frame
from hangdoc.capture.cpython.reach.instances import Instances
from hangdoc.capture.cpython.reach.knowledge import knowledge
from hangdoc.capture.cpython.reach.lookups import Lookups
from hangdoc.capture.cpython.reach.modules import Modules, Origin, package_marks
from hangdoc.capture.cpython.reach.nodes import Body, Data, Links, Mark, Members, Node, Opened, Runs
from hangdoc.capture.cpython.reach.printers import Printers
from hangdoc.linux import procfs
from hangdoc.linux.memory import WORD, Unreadable

GENERATORS = ("generator", "coroutine", "async_generator")
READ_AHEAD = 200


class Graph:
    """The objects, code and names of one process. `handlers` are the addresses of its signal handlers."""

    def __init__(self, pid: int, heap: Heap, modules: Modules, handlers: list[int]) -> None:
        self.heap, self.modules, self.space = heap, modules, procfs.AddressSpace(pid)
        self.descriptors = frozenset(procfs.numbers(f"/proc/{pid}/fd"))
        self.callables = Callables(heap, modules, handlers)
        self._lookups = Lookups(heap, modules, self.callables, self.descriptors)
        self._classes = Classes(heap, modules, self.callables)
        self._instances = Instances(heap, modules, self.callables, self.space)
        self._printers = Printers(heap, modules, self.callables, self._lookups)
        self._known = knowledge()
        self._links: dict[Node, Links] = {}
        self.visited = 0

    def links(self, node: Node) -> Links:
        """Return where a node leads. One that cannot be read leads to a finding that says so."""
        if node not in self._links:
            self._read_ahead(node)
        return self._links[node]

    def _read_ahead(self, first: Node) -> None:
        """Read a node and at once the objects that it holds, before a running thread can replace them."""
        unread, limit = [first], self.visited + READ_AHEAD
        while unread and self.visited < limit:
            node = unread.pop()
            if node in self._links:
                continue
            self.visited += 1
            try:
                links = self._read(node)
            except TooLarge:
                links = Links([nodes.TOO_LARGE])
            except Unreadable:
                links = Links([nodes.TORN])
            self._links[node] = links
            unread += [target for target in links.always[:READ_AHEAD] if type(target) is int]

    def forget_data(self) -> None:
        """Forget what the objects held, so that a walk which met a change can start afresh. Code does not change."""
        self._links = {
            node: links for node, links in self._links.items() if type(node) is Runs and nodes.TORN not in links.always
        }

    def _read(self, node: Node) -> Links:
        match node:
            case int():
                return self._object(node, with_effects=True)
            case Runs():
                return self._lookups.links(node)
            case Body():
                return self._object(node.address, with_effects=False)
            case Data() if self._printers.is_followed_whole(node.address):
                return Links([self.callables.without_effects(node.address)])
            case Data():
                return self._printers.data_in(node.address, self._object(node.address, with_effects=False))
            case nodes.UsersModules():
                return Links(conditional=list(self.modules.of_the_user()))
            case Members():
                return self._lookups.members(node)
            case Opened() if kind := self.heap.type_at(node.address):
                return self._classes.opened(kind)
            case Opened():
                return self._lookups.opened(node.address)
        return nodes.NOWHERE

    def _object(self, address: int, with_effects: bool) -> Links:
        heap = self.heap
        kind = heap.type_of(address)
        if not kind:
            return self._freed(address)
        if kind.name == "str":
            name = name_in(heap, address)
            return Links(name.split(".")) if name else nodes.NOWHERE
        if kind.name == "int":
            number = heap.small_integer(address)
            return Links([Mark(nodes.NUMBER, number or 0)]) if number in self.descriptors else nodes.NOWHERE
        if kind.name in self._known.plain_types:
            return nodes.NOWHERE
        if address == self.modules.registry:
            return Links([nodes.ANYTHING])
        if kind.flags & layouts.FLAG_HEAP_TYPE and self.modules.class_of(kind).package == HOOK:
            wrapped = self.callables.behind_hook(address)
            return nodes.NOWHERE if wrapped == address else self._object(wrapped, with_effects)
        if kind.name in GENERATORS or kind.name == "frame":
            return self._suspended(address, kind)
        if kind.name == "function":
            links = self._printers.narrowed(address, self._function(address))
        elif kind.name in BUILTINS:
            links = self._builtin(address)
        elif kind.flags & layouts.FLAG_TYPE_SUBCLASS and (itself := heap.type_at(address)):
            links = self._classes.links(itself)
        else:
            return self._instances.links(address, kind)
        if with_effects and (effects := self.callables.effects(address)):
            return Links([*links.always, *effects], links.conditional)
        return links

    def _freed(self, address: int) -> Links:
        """Return the links of an object that has just been freed, which is harmless only if it held nothing."""
        kind = self.heap.type_at(self.heap.memory.word(address + base.OBJECT_TYPE))
        if kind and (kind.name in ("str", "int") or kind.name in self._known.plain_types):
            return nodes.NOWHERE
        raise Unreadable(f"no object at {address:#x}")

    def _function(self, address: int) -> Links:
        offsets, name = self.heap.offsets.function, self.callables.name(address)
        standard = name is not None and name.origin is Origin.STANDARD
        if name and standard and name.package in self._known.inert_modules:
            return nodes.NOWHERE
        if name and name.origin is Origin.LIBRARY and name.module in self._known.output_taps:
            return nodes.NOWHERE
        words = self.heap.memory.words(address, offsets.attributes // WORD + 1)
        code, namespace, defaults, keyword_defaults, closure, attributes = (words[at // WORD] for at in offsets)
        always: list[Node] = [Runs(code, namespace)]
        values = self.heap.tuple_items(defaults) if defaults else []
        for table in filter(None, (keyword_defaults, attributes)):
            values += [value for _, value in self.heap.dict_entries(table)]
        if standard:  # It binds globals as defaults, to have them while the interpreter shuts down.
            home = self.modules.namespace(namespace)
            values = [value for value in values if not self._lookups.is_private(home, "", value)]
            always += map(self.callables.without_effects, values)
        else:
            always += values
        cells = self.heap.tuple_items(closure) if closure else []
        if standard:  # Its own numbers, such as the length of a named tuple, are no descriptors.
            cells = [cell for cell in cells if self._content_type(cell) != "int"]
        return Links(always + cells)

    def _content_type(self, cell: int) -> str:
        return self.heap.type_name(self.heap.memory.word(cell + layouts.CELL_CONTENT))

    def _builtin(self, address: int) -> Links:
        always: list[Node] = []
        if name := self.callables.name(address):
            always += package_marks(name.package, name.origin)
            always += self.modules.values(self._known.uses.get(name.full, []))
        owner = self.heap.memory.word(address + base.FUNCTION_SELF)
        if owner and not self.modules.dict_of(owner):
            always.append(owner)
        return Links(always)

    def _suspended(self, address: int, kind: Type) -> Links:
        """Return the links of a generator, a coroutine or a frame object."""
        heap, memory = self.heap, self.heap.memory
        if heap.layout.minor < 11:
            frame = address if kind.name == "frame" else memory.word(address + layouts.GENERATOR_FRAME)
        elif kind.name == "frame":
            frame = memory.word(address + layouts.FRAME_OBJECT_FRAME)
        else:
            state = c_int8(memory.read(address + heap.offsets.generator_state, 1)[0]).value
            frame = 0 if state > heap.offsets.generator_running else address + heap.offsets.generator_frame
        return Links(held_by(heap, self.modules, read_frame(heap, self.modules, frame))) if frame else nodes.NOWHERE
