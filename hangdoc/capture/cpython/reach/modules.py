"""The job's modules and classes: their names, their members, and whose code they are."""

import sys
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from hangdoc.capture.cpython import heap_layouts as layouts
from hangdoc.capture.cpython import layouts as base
from hangdoc.capture.cpython.heap import Heap, Type
from hangdoc.capture.cpython.reach import nodes
from hangdoc.capture.cpython.reach.knowledge import knowledge
from hangdoc.capture.cpython.reach.nodes import Mark, Node
from hangdoc.libraries.source_files import is_standard_file, is_users_file


class Origin(Enum):
    STANDARD = "the standard library"
    LIBRARY = "an installed package"
    USER = "the user's own code"


class Namespace(NamedTuple):
    """A module's dict, or whatever other dict some code has as its globals."""

    address: int
    name: str
    origin: Origin
    entries: dict[str, int]

    @property
    def package(self) -> str:
        return self.name.partition(".")[0]


class Class(NamedTuple):
    name: str
    """Its name after that of its module, except for a built-in class."""
    package: str
    origin: Origin
    members: dict[str, int]


def package_marks(package: str, origin: Origin) -> list[Node]:
    """Return what a walk finds by coming upon the code or the objects of this package."""
    if package in ("ctypes", "_ctypes"):
        return [Mark(nodes.PACKAGE, "ctypes")]
    if origin is Origin.STANDARD:
        return [nodes.ASYNCIO] if package in ("asyncio", "_asyncio") else []
    return [] if package in ("", "__main__", "__mp_main__") else [Mark(nodes.PACKAGE, package)]


class Modules:
    """Each module and class is read once. `registry` is the address of `sys.modules`."""

    def __init__(self, heap: Heap, registry: int) -> None:
        self._heap, self.registry = heap, registry
        self._loaded = heap.named_entries(registry)
        self._namespaces: dict[int, Namespace] = {}
        self._classes: dict[int, Class] = {}
        self._lineages: dict[int, frozenset[str]] = {}
        self._dict_of: dict[int, int] = {}
        self._dicts = {self.dict_of(module) for module in self._loaded.values()} - {0}

    def dict_of(self, address: int) -> int:
        """Return the address of a module's dict, or zero if this object is not a module."""
        if address not in self._dict_of:
            kind = self._heap.type_of(address)
            while kind and kind.name != "module":
                kind = kind.base
            self._dict_of[address] = self._heap.memory.word(address + base.OBJECT_BODY) if kind else 0
        return self._dict_of[address]

    def is_modules_dict(self, address: int) -> bool:
        return address in self._dicts

    def loaded(self, name: str) -> int:
        """Return the address of what `sys.modules` has under this name, or zero."""
        return self._loaded.get(name, 0)

    def named(self, name: str) -> Namespace | None:
        """Return the namespace of the module that is loaded under this name."""
        address = self.dict_of(self.loaded(name))
        return self.namespace(address) if address else None

    def of_the_user(self) -> Iterator[tuple[str, int]]:
        """Yield the last part of the name, and the address, of each loaded module that is the user's."""
        packages = {name.partition(".")[0] for name in self._loaded} - sys.stdlib_module_names
        own = {package for package in packages if self.origin_of_package(package) is Origin.USER}
        return ((name.rpartition(".")[2], at) for name, at in self._loaded.items() if name.partition(".")[0] in own)

    def values(self, paths: list[str]) -> list[int]:
        """Return those of these globals that exist. Each is named like `sys.stdout`."""
        found = []
        for path in paths:
            module, _, name = path.rpartition(".")
            namespace = self.named(module)
            if namespace and name in namespace.entries:
                found.append(namespace.entries[name])
        return found

    def namespace(self, address: int) -> Namespace:
        if address not in self._namespaces:
            entries = self._heap.named_entries(address)
            name, file = (self._heap.text(entries.get(key, 0)) for key in ("__name__", "__file__"))
            if not file and not self.loaded(name.partition(".")[0]) and address not in self._dicts:
                name = ""  # Generated code, such as a named tuple's, has a name that is no package's.
            origin = self._origin(name, file)
            if self._heap.layout.minor >= 15:
                entries = {key: found for key, value in entries.items() if (found := self._imported(value, origin))}
            self._namespaces[address] = Namespace(address, name, origin, entries)
        return self._namespaces[address]

    def _imported(self, value: int, origin: Origin) -> int:
        """Return what a lazy import stands for, and any other value as it is.

        As with an `import` statement, a module that is not loaded yet counts only in the user's code.
        """
        if self._heap.type_name(value) != "lazy_import":
            return value
        module, attribute = map(self._heap.text, self._heap.memory.words(value + layouts.LAZY_IMPORT_MODULE, 2))
        if not (members := self.dict_of(self.loaded(module))):
            return value if origin is Origin.USER else 0
        if attribute:
            return self._heap.named_entries(members).get(attribute, value)
        return self.loaded(module.partition(".")[0])

    def _origin(self, name: str, file: str) -> Origin:
        if name in ("__main__", "__mp_main__"):
            return Origin.USER
        if file:
            return origin_of_file(file)
        return Origin.STANDARD if name.partition(".")[0] in sys.stdlib_module_names else Origin.LIBRARY

    def origin_of_package(self, package: str) -> Origin:
        namespace = self.named(package)
        return namespace.origin if namespace else self._origin(package, "")

    def class_of(self, kind: Type) -> Class:
        if kind.address not in self._classes:
            members = self._heap.named_entries(kind.members) if kind.members else {}
            module, _, name = kind.name.rpartition(".")
            if kind.flags & layouts.FLAG_HEAP_TYPE:
                module = self._heap.text(members.get("__module__", 0)) or module
            package = module.partition(".")[0] or "builtins"
            full_name = name if package == "builtins" else f"{module}.{name}"
            self._classes[kind.address] = Class(full_name, package, self.origin_of_package(package), members)
        return self._classes[kind.address]

    def bases(self, kind: Type) -> list[Type]:
        """Return the classes that this one inherits from, directly or not."""
        order = self._heap.memory.word(kind.address + layouts.TYPE_MRO)
        found = map(self._heap.type_at, self._heap.tuple_items(order) if order else ())
        return [parent for parent in found if parent and parent is not kind]

    def is_constant(self, kind: Type) -> bool:
        """Return whether this class and its instances are known to lead to nothing that could wake a thread."""
        lineage, known = self.lineage(kind), knowledge()
        if self.class_of(kind).origin is Origin.STANDARD:
            return not lineage.isdisjoint(known.constant_classes)
        return any(name.rpartition(".")[0] in known.constant_modules for name in lineage)

    def lineage(self, kind: Type) -> frozenset[str]:
        """Return the full names of a class and of all that it inherits from."""
        if kind.address not in self._lineages:
            self._lineages[kind.address] = frozenset(self.class_of(each).name for each in (kind, *self.bases(kind)))
        return self._lineages[kind.address]


def origin_of_file(file: str) -> Origin:
    if is_standard_file(file):
        return Origin.STANDARD
    return Origin.USER if is_users_file(file) else Origin.LIBRARY
