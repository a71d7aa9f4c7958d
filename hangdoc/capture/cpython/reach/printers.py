"""Follow the function that an installed package has put in the place of `print`, or of the formatter of warnings.

Nearly every thread can print or warn, and would so reach all of that package. Printing does not set the package to
work, but the text may be handed on, as to a queue. So the function leads to the data that it and the functions that it
calls can name. It leads neither into the classes of installed packages, nor to a package as a whole.
"""

from hangdoc.capture.cpython import heap_layouts as layouts
from hangdoc.capture.cpython.heap import Heap
from hangdoc.capture.cpython.reach import nodes
from hangdoc.capture.cpython.reach.callables import Callables
from hangdoc.capture.cpython.reach.knowledge import knowledge
from hangdoc.capture.cpython.reach.lookups import Lookups
from hangdoc.capture.cpython.reach.modules import Modules, Origin
from hangdoc.capture.cpython.reach.nodes import Body, Data, Links, Mark, Node, Runs

HOLDERS = ("cell", "method", "functools.partial")


class Printers:
    def __init__(self, heap: Heap, modules: Modules, callables: Callables, lookups: Lookups) -> None:
        self._heap, self._modules, self._callables, self._lookups = heap, modules, callables, lookups
        self._known = knowledge()
        self._addresses = set(modules.values(self._known.printers))

    def narrowed(self, function: int, whole: Links) -> Links:
        """Return a function's links. A printer has its `whole` links only for those who reach its package anyway."""
        name = self._callables.name(function)
        if function not in self._addresses or not name or name.origin is not Origin.LIBRARY:
            return whole
        streams = self._modules.values(["sys.stdout", "sys.stderr"])
        package = Mark(nodes.PACKAGE, name.package)
        return Links([*streams, *self._data_among(whole)], [(package, target) for target in whole.always])

    def is_followed_whole(self, address: int) -> bool:
        """Return whether this is the user's, or the standard library's and more than a holder of other objects."""
        kind = self._heap.type_of(address)
        if name := self._callables.name(address):
            return name.origin is not Origin.LIBRARY
        if members := self._modules.dict_of(address):
            return self._modules.namespace(members).origin is Origin.USER
        if not kind or kind.name in HOLDERS:
            return kind is None
        origin = self._modules.class_of(kind).origin
        is_container = not self._modules.lineage(kind).isdisjoint(self._known.containers)
        return origin is Origin.USER or (origin is Origin.STANDARD and not is_container)

    def data_in(self, address: int, whole: Links) -> Links:
        """Return the links to the data of an object that is not followed whole."""
        kind = self._heap.type_of(address)
        if self._modules.dict_of(address) or (kind and kind.flags & layouts.FLAG_TYPE_SUBCLASS):
            return nodes.NOWHERE
        return Links(self._data_among(whole))

    def _data_among(self, links: Links) -> list[Node]:
        found: list[Node] = []
        for target in links.always:
            if isinstance(target, int):
                found.append(Data(target))
            elif isinstance(target, Runs):
                found += self._data_among(self._lookups.links(target))
            elif isinstance(target, str | Body) or (isinstance(target, Mark) and target.kind != nodes.PACKAGE):
                found.append(target)
        return found
