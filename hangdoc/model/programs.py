"""What a program's name says of it, where its process cannot be read."""


def names_python(name: str) -> bool:
    """Return whether this is a Python interpreter's name. It is no path: a process's own title may hold slashes."""
    return name.startswith("python")
