"""Reads the resource limits of Linux's control groups, versions 1 and 2."""

import os
from collections.abc import Iterator
from contextlib import suppress


def list_cgroup_directories(controller: str, membership_path: str, root: str) -> Iterator[str]:
    """Yield the directories under `root` of this process's groups for `controller`, and their ancestors.

    `membership_path` names a file in the format of /proc/self/cgroup.
    """
    with suppress(OSError):
        for line in _read_file(membership_path).splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                names = group.rstrip("/").split("/")
                for depth in range(len(names), 0, -1):
                    yield os.path.join(root, controllers, *names[:depth])


def count_usable_cpus(membership_path: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> int:
    """Return the minimum of the CPU affinity and the CPU quotas, which are rounded up.

    `membership_path` and `root` are as for `list_cgroup_directories`.
    """
    limits = [os.process_cpu_count() or 1]
    for directory in list_cgroup_directories("cpu", membership_path, root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            # Without a quota, version 2 has "max" and version 1 has -1.
            with suppress(OSError, ValueError):
                quota, period = " ".join(_read_file(os.path.join(directory, name)) for name in names).split()
                if int(quota) > 0:
                    limits.append(-(-int(quota) // int(period)))
    return min(limits)


def _read_file(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())
