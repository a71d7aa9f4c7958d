"""Where a container runtime keeps what a job prints."""

import glob
import re

from hangdoc.linux import procfs

CONTAINER_ID = re.compile(r"[0-9a-f]{64}")
PLACES = (
    "/var/log/containers/*-{}.log",
    "/var/lib/docker/containers/{0}/{0}-json.log",
    "/var/lib/containers/storage/overlay-containers/{}/userdata/ctr.log",
)


def container_log(pid: int) -> str | None:
    return log_of(procfs.text(f"/proc/{pid}/cgroup"))


def log_of(cgroups: str, places: tuple[str, ...] = PLACES) -> str | None:
    for line in cgroups.splitlines():
        # Below a user's own service, or below the first id, a job names its cgroups itself and could name another's.
        if found := CONTAINER_ID.search(line.partition("/user@")[0]):
            return next((path for place in places for path in glob.glob(place.format(found[0]))), None)
    return None
