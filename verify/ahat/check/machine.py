"""The cores and the memory that this process may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

OWN_GROUPS = Path("/proc/self/cgroup")
ALL_GROUPS = Path("/sys/fs/cgroup")
LEAST_PER_WORKER = 1 << 29  # bytes


def memory() -> int:
    """The bytes that the workers share by default."""
    return int(0.8 * min(psutil.virtual_memory().total, *_container_limits(), 1 << 62))


def workers() -> int:
    """One for each core. A container may see all its host's cores and have little of its memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(min(cores, memory() // LEAST_PER_WORKER), 1)


def _container_limits() -> Iterator[int]:
    """Of this process's control group and all above it. In a container the topmost is often the only one in sight."""
    for line in OWN_GROUPS.read_text(errors="replace").splitlines() if OWN_GROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        # Version 2 has one hierarchy, which names no controller. Where it sets no limit, its file says "max".
        group, file = Path(name.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                yield int((ALL_GROUPS / controllers / folder / file).read_text())
