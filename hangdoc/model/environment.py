"""What the job ran on: the answers to an issue form's questions."""

from hangdoc.model.record import Record


class Environment(Record, frozen=True):
    """The software and hardware that the job ran on. An empty value was not found."""

    hangdoc: str = ""
    python: str = ""
    packages: tuple[tuple[str, str], ...] = ()
    """The name and version of each well-known package that is installed for the job."""
    cuda: str = ""
    cudnn: str = ""
    nccl: str = ""
    driver: str = ""
    gpus: tuple[str, ...] = ()
    os: str = ""
    kernel: str = ""
    machine: str = ""
    cpus: int | None = None
    memory_bytes: int | None = None
    variables: tuple[tuple[str, str], ...] = ()
    """The job's environment variables, but only those that a file in `libraries/` lists under `variables`."""
    users: tuple[tuple[str, str], ...] = ()
    """User names with their home folders. A report for sharing replaces these and `hosts`."""
    hosts: tuple[str, ...] = ()
    job_id: str = ""
    """The id by which a scheduler, such as Slurm, or a CI service knows the job."""
