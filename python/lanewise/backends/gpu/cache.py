"""Keeps kernels and tunings on disk. Whatever goes wrong here only costs making one again."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    import platformdirs

    named = os.environ.get("LANEWISE_CACHE_DIR")
    return Path(os.path.expanduser(named)) if named else platformdirs.user_cache_path("lanewise")


class Entry:
    """One file, named for its key. It holds a checksum of the name and the data, then the data."""

    def __init__(self, kind: str, key: Iterable[str]) -> None:
        self._name = hashlib.sha256("\0".join(key).encode()).hexdigest() + "." + kind

    def _checksum(self, data: bytes) -> bytes:
        return hashlib.sha256(self._name.encode() + data).digest()

    def read(self) -> bytes | None:
        try:
            with open(folder() / self._name, "rb") as file:
                # A binary is code, so one that another user left in a shared folder is not run.
                if os.fstat(file.fileno()).st_uid not in (0, os.geteuid()):
                    return None
                checksum, data = file.read(_CHECKSUM_BYTES), file.read()
        except OSError:
            return None
        return data if checksum == self._checksum(data) else None

    def write(self, data: bytes) -> None:
        """Readers see the old file or the new one, and never a part."""
        with contextlib.suppress(OSError):
            (parent := folder()).mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=parent) as staging:
                draft = Path(staging, self._name)
                draft.write_bytes(self._checksum(data) + data)
                draft.chmod(0o644)
                draft.replace(parent / self._name)
