"""How many threads operators use."""

import os
from pathlib import Path, PurePosixPath

from lanewise import _native
from lanewise.arguments import integer

# Above any machine's core count, and low enough that a slip of the keyboard cannot exhaust one.
MAX_THREADS = 4096


def _group_quota(folder: Path, files: tuple[str, ...]) -> int | None:
    """The whole cores that one control group may use, if it has a limit."""
    try:
        quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
    except OSError, ValueError:  # No such group here, or "max".
        return None
    return -(-quota // period) if quota > 0 and period > 0 else None


def cpu_quota(root: str = "/") -> int | None:
    """The tightest CPU quota of this process's control groups and their ancestors, in cores."""
    try:
        memberships = Path(root, "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return None
    mount = Path(root, "sys/fs/cgroup")
    quotas = []
    for line in memberships:
        controllers, _, path = line.partition(":")[2].partition(":")
        # A container may see its own group at the mount's root, so every ancestor is tried.
        group = PurePosixPath(path.lstrip("/"))
        for each in (group, *group.parents):
            if not controllers:  # Version 2.
                quotas.append(_group_quota(mount / each, ("cpu.max",)))
            elif "cpu" in controllers.split(","):
                files = ("cpu.cfs_quota_us", "cpu.cfs_period_us")
                quotas.append(_group_quota(mount / "cpu" / each, files))
    return min(filter(None, quotas), default=None)


def default_num_threads(root: str = "/") -> int:
    has_affinity = hasattr(os, "sched_getaffinity")  # macOS has none.
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return min(cores, cpu_quota(root) or cores)


def set_num_threads(n: int) -> None:
    """Sets how many threads an operator may use, the calling one included."""
    count = integer("set_num_threads: n", n, 1)
    if count > MAX_THREADS:
        raise ValueError(f"set_num_threads: n must be at most {MAX_THREADS}, not {count}")
    _native.set_num_threads(count)


def get_num_threads() -> int:
    """How many threads an operator may use. Small work runs on the calling one alone."""
    return _native.get_num_threads()


def _initial_num_threads() -> int:
    text = os.environ.get("LANEWISE_NUM_THREADS", "").strip()
    if not text:
        return default_num_threads()
    if not (text.isdecimal() and 1 <= int(text) <= MAX_THREADS):
        raise ValueError(f"LANEWISE_NUM_THREADS must be from 1 to {MAX_THREADS}, not {text!r}")
    return int(text)


set_num_threads(_initial_num_threads())
