"""Tell from a source file's path whether it is the user's, an installed package's or the standard library's."""

import re
from functools import lru_cache

NOT_THE_USERS = re.compile(
    r"/(site|dist)-packages/|/lib(64)?/python\d[\d.]*t?/|^<(?!stdin|ipython|python-input|dynamic-code)|/hangdoc/hook/|\.runfiles/"
)
STANDARD_LIBRARY = re.compile(r"/lib(64)?/python\d[\d.]*t?/|^<frozen ")
PICKLED = "<dynamic-code>"
"""The file of a function that cloudpickle has sent to a worker."""
CELL = re.compile(r"<ipython-input-(\d+)[->]")
INSTALLED = re.compile(r".*/(?:site|dist)-packages/([^/.]*)")


@lru_cache(maxsize=4096)
def is_users_file(file: str) -> bool:
    """Return whether the file lies outside both the standard library and the installed packages."""
    return not NOT_THE_USERS.search(file)


@lru_cache(maxsize=4096)
def is_standard_file(file: str) -> bool:
    """Return whether the file is part of Python's standard library."""
    return bool(STANDARD_LIBRARY.search(file)) and not INSTALLED.match(file)


@lru_cache(maxsize=4096)
def package_of(file: str) -> str:
    """Return the name of the installed package that a source file or a compiled library lies in, or else ""."""
    found = INSTALLED.match(file)
    return found[1] if found else ""


@lru_cache(maxsize=4096)
def is_asyncio_file(file: str) -> bool:
    return "/asyncio/" in file and is_standard_file(file)


def cell_file(number: int) -> str:
    """Return the name that stands for the file of a notebook's cell. IPython's own names begin in the same way."""
    return f"<ipython-input-{number}>"
