"""Follow the globals, module attributes and imports that a piece of code names."""

from collections.abc import Iterator

from hangdoc.capture.cpython.heap import Heap
from hangdoc.capture.cpython.reach import nodes
from hangdoc.capture.cpython.reach.callables import HOOK, Callables
from hangdoc.capture.cpython.reach.code import Code, read_code
from hangdoc.capture.cpython.reach.knowledge import EFFECTS, knowledge
from hangdoc.capture.cpython.reach.modules import Modules, Namespace, Origin, origin_of_file, package_marks
from hangdoc.capture.cpython.reach.nodes import Links, Mark, Members, Node, Opened, Runs

IMPORTERS = frozenset(("modules", "import_module", "__import__"))
ONLY_THE_USERS = (nodes.ANYTHING, nodes.ANY_NAME)
"""Nearly every installed package could have these effects, so that no thread of one would ever be cleared."""
COMPUTED_ATTRIBUTE = frozenset(("getattr", "vars", "__dict__"))


def origin_of_code(file: str, namespace: Namespace) -> Origin:
    """Return whose code this is. Code that was compiled from a string belongs to the module that it runs in."""
    origin = origin_of_file(file)
    return namespace.origin if file.startswith("<") and origin is Origin.LIBRARY else origin


class Lookups:
    def __init__(self, heap: Heap, modules: Modules, callables: Callables, descriptors: frozenset[int]) -> None:
        self._heap, self._modules, self._callables, self._descriptors = heap, modules, callables, descriptors
        self._known = knowledge()
        self._builtins = modules.named("builtins")
        self._registries: dict[int, bool] = {}

    def links(self, runs: Runs) -> Links:
        """Return where this code leads. The effects of an installed package's code count only where it is the job."""
        code, home = read_code(self._heap, runs.code), self._modules.namespace(runs.globals)
        origin = origin_of_code(code.file, home)
        if home.name == HOOK or (origin is Origin.STANDARD and home.package in self._known.inert_modules):
            return nodes.NOWHERE
        always: list[Node] = [*code.names, *(part for string in code.strings for part in string.split("."))]
        always += [Runs(nested, runs.globals) for nested in code.nested]
        always += package_marks(home.package, origin)
        if origin is not Origin.USER and "getattr" in code.names:
            always.append(Mark(nodes.DISPATCHES, runs.code))
        if origin is Origin.STANDARD:
            return Links(always + list(self._for_standard_library(code, home)))
        if "globals" in code.names:
            always.append(Opened(home.address))
        effects: list[Node] = [nodes.RAISES] if code.raises else []
        effects += [nodes.NAMES_KILL] if code.names_kill else []
        for effect, names in self._known.effects_of_names.items():
            if not names.isdisjoint(code.names):
                effects.append(EFFECTS[effect])
        if origin is Origin.USER:
            return Links(always + effects + list(self._for_user(code, home)))
        for namespace, name, value in self._named_values(code, home):
            if namespace.origin is not Origin.STANDARD:
                always += package_marks(namespace.package, namespace.origin)
            if inner := self._modules.dict_of(value):
                if self._modules.namespace(inner).origin is Origin.USER:
                    always.append(value)
            elif not self.is_private(namespace, name, value):
                always.append(self._callables.without_effects(value))
                found = self._callables.effects(value)
                if found and self._may_name(code, home, namespace, name):
                    effects += found
        if nodes.RAW_DESCRIPTORS in effects:
            always.append(nodes.RAW_DESCRIPTORS)
        if nodes.ANYTHING in effects:
            effects += [nodes.LIBRARY_FINDS_ANYTHING, nodes.UsersModules()]
        own = Mark(nodes.OWN_PACKAGE, home.package)
        return Links(always, [(own, effect) for effect in effects if effect not in ONLY_THE_USERS])

    def _may_name(self, code: Code, home: Namespace, module: Namespace, name: str) -> bool:
        """Return whether the code may name this attribute of the module, and not only `os` and some file's `read`."""
        aliases = [alias for alias in code.names if self._modules.dict_of(home.entries.get(alias, 0)) == module.address]
        return not aliases or any(code.may_load(alias, name) for alias in aliases)

    def _for_user(self, code: Code, home: Namespace) -> Iterator[Node]:
        """Yield everything that the user's code names. It may pass a module on, to code that names more of it."""
        yield nodes.USERS_CODE
        yield from (Mark(nodes.USERS_NAME, name) for name in (*code.names, *code.strings))
        yield from (Mark(nodes.CONSTANT, number) for number in code.numbers if number in self._descriptors)
        for name in code.imports:
            if not self._imported(name, home):
                yield nodes.NOT_LOADED
        computes_names = not COMPUTED_ATTRIBUTE.isdisjoint(code.names)
        for _, _, value in self._named_values(code, home):
            yield value
            if (named := self._callables.name(value)) and named.full in self._known.wraps_descriptors:
                yield nodes.WRAPS_DESCRIPTORS
            if computes_names and (inner := self._modules.dict_of(value)):
                yield Opened(inner)

    def _for_standard_library(self, code: Code, home: Namespace) -> Iterator[Node]:
        """Yield the hooks and objects that it names, and its own module's code. The rest of its code adds nothing."""
        for namespace, name, value in self._named_values(code, home):
            if self._modules.dict_of(value) or self.is_private(namespace, name, value):
                continue
            named = self._callables.name(value)
            standard = named and named.origin is Origin.STANDARD
            if not named or not standard or named.module == home.name or named.full in self._known.uses:
                yield self._callables.without_effects(value)

    def is_private(self, namespace: Namespace, name: str, value: int) -> bool:
        """Return whether this global is a registry or a number of the standard library's, left to the user's code."""
        if value == self._modules.registry:
            return True
        if namespace.origin is not Origin.STANDARD:
            return False
        if value not in self._registries:
            kind = self._heap.type_of(value)
            self._registries[value] = bool(kind and self._modules.lineage(kind) & {"int", *self._known.containers})
        return self._registries[value] or f"{namespace.name}.{name}" in self._known.private_globals

    def _named_values(self, code: Code, home: Namespace) -> Iterator[tuple[Namespace, str, int]]:
        """Yield each value that the code could name, in its globals or in a module that it names, and where it is."""
        names = dict.fromkeys(code.names)
        if not COMPUTED_ATTRIBUTE.isdisjoint(names):
            names |= dict.fromkeys(code.strings)
        imports = code.imports if IMPORTERS.isdisjoint(names) else code.imports + code.strings
        found = [(home, name, module) for name in imports for module in self._imported(name, home)]
        found += [(home, name, home.entries[name]) for name in names if name in home.entries]
        if builtins := self._builtins:
            unbound = (name for name in code.names if name not in home.entries)
            found += [(builtins, name, builtins.entries[name]) for name in unbound if name in builtins.entries]
        searched = {home.address}
        for namespace, name, value in found:
            yield namespace, name, value
            inner = self._modules.dict_of(value)
            if inner and inner not in searched:
                searched.add(inner)
                module = self._modules.namespace(inner)
                found += [(module, name, module.entries[name]) for name in names if name in module.entries]

    def _imported(self, name: str, home: Namespace) -> list[int]:
        """Return the loaded modules that an import of this name could give, whether it is absolute or relative."""
        candidates = [name, name.partition(".")[0]]
        package = self._heap.text(home.entries.get("__package__", 0)) or home.name.rpartition(".")[0]
        while package:
            candidates.append(f"{package}.{name}" if name else package)
            package = package.rpartition(".")[0]
        return [module for module in map(self._modules.loaded, candidates) if module]

    def members(self, members: Members) -> Links:
        """Return the links of a module that is held as a value, so that any reached code may look into it."""
        namespace = self._modules.namespace(members.address)
        always = package_marks(namespace.package, namespace.origin)
        conditional: list[tuple[Node, Node]] = []
        for name, value in namespace.entries.items():
            if name == "__getattr__":
                always.append(value)
            elif namespace.origin is Origin.STANDARD:
                conditional.append((Mark(nodes.USERS_NAME, name), value))
            elif name not in ("__builtins__", "__spec__", "__loader__"):
                conditional.append((name, value))
        if namespace.origin is not Origin.STANDARD:
            conditional.append((nodes.ANY_NAME, Opened(members.address)))
        return Links(always, conditional)

    def opened(self, address: int) -> Links:
        """Return the links to everything that a module defines or imports."""
        entries = self._modules.namespace(address).entries
        return Links([value for name, value in entries.items() if not name.startswith("__")])
