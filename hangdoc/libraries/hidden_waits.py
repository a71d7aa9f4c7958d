"""Look up the libraries that hide a wait for their workers."""

from functools import cache, lru_cache

from hangdoc.libraries.known import libraries, library_named
from hangdoc.libraries.schema import Pool


@cache
def pools() -> dict[str, Pool]:
    """Return each pool by its name, the one with the highest priority last."""
    found = (library.pool for library in libraries() if library.pool)
    return {pool.name: pool for pool in sorted(found, key=lambda pool: pool.priority)}


def pool_of(package: str) -> str:
    """Return the name of the library that a package belongs to, or else ""."""
    return next((name for name, pool in pools().items() if package in pool.packages), "")


@lru_cache(maxsize=4096)
def timeout_variable(file: str, function: str) -> str:
    """Return the variable in which this function keeps the timeout of a hidden wait, or else ""."""
    path = file.rpartition("-packages/")[2]
    pool = library_named(path.partition("/")[0]).pool
    return pool.timeouts.get(f"{path}:{function.rpartition('.')[2]}", "") if pool else ""
