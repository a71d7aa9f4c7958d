"""What a program's name says of it, where its process cannot be read."""


def names_python(program: str) -> bool:
    """Return whether a process's name, or the path of its program, is that of a Python interpreter."""
    return program.rpartition("/")[2].startswith("python")
