"""Which instruction set's kernels run."""

import os

from lanewise import _native

_TARGETS = _native.cpu_targets()


def _find(name: str, source: str) -> _native.Target:
    if name not in _TARGETS:
        raise ValueError(f"{source} is {name!r}, but this CPU runs only {', '.join(_TARGETS)}")
    return _TARGETS[name]


_current = _find(
    os.environ.get("LANEWISE_CPU_TARGET", "").strip().lower() or next(iter(_TARGETS)),
    "LANEWISE_CPU_TARGET",
)


def current() -> _native.Target:
    return _current


def select(name: str) -> None:
    global _current
    _current = _find(name, "the target")


def cpu_target() -> str:
    """The instruction set in use: "neon", "avx512", "avx2" or "portable"."""
    return _current.name
