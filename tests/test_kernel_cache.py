"""Kernels are kept on disk, and nothing that befalls them there costs more than a rebuild."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.backends.gpu.cache import Entry

pytest_plugins = ["mock_driver"]

DAMAGE = {
    "emptied": lambda data: b"",
    "cut within its checksum": lambda data: data[:9],
    "truncated": lambda data: data[:-1],
    "corrupted": lambda data: data[:-5] + bytes([data[-5] ^ 1]) + data[-4:],
    "lengthened": lambda data: data + b"\0",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A cache that is not there yet."""
    path = tmp_path / "new" / "cache"
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(path))
    return path


def count_compiles(driver, failure=(), description=()):
    driver.describe(**dict(description))
    with driver.failing(*failure) if failure else nullcontext():
        for size in (1009, 70001):
            assert float(lw.sum(lw.to_device(np.ones(size, np.float32), "opencl"))) == size
    return driver["clCreateProgramWithSource"]


@pytest.mark.process
def test_a_second_process_compiles_nothing_and_a_damaged_file_is_replaced(run_mocked, folder):
    assert run_mocked(count_compiles) == 1
    assert run_mocked(count_compiles) == 0
    (file,) = folder.iterdir()
    file.write_bytes(DAMAGE["truncated"](file.read_bytes()))
    assert run_mocked(count_compiles) == 1
    assert run_mocked(count_compiles) == 0
    assert list(folder.iterdir()) == [file]


@pytest.mark.process
def test_a_driver_may_withhold_a_binary_or_refuse_its_own(run_mocked, folder):
    assert run_mocked(count_compiles, ("clGetProgramInfo", "INVALID_VALUE")) == 1
    assert run_mocked(count_compiles) == 1
    assert run_mocked(count_compiles, ("clCreateProgramWithBinary", "INVALID_BINARY")) == 1
    assert run_mocked(count_compiles, ("clBuildProgram", "BUILD_PROGRAM_FAILURE", 1)) == 1


@pytest.mark.process
def test_another_driver_or_device_has_kernels_of_its_own(run_mocked, folder):
    for description in ({}, {"driver": "99.0"}, {"name": "Successor"}):
        assert run_mocked(count_compiles, (), description) == 1
    assert len(list(folder.iterdir())) == 3


@pytest.mark.process
def test_eight_processes_share_a_cold_cache(run_mocked, folder):
    with ThreadPoolExecutor(8) as threads:
        assert max(threads.map(run_mocked, [count_compiles] * 8)) == 1
    assert [file.suffix for file in folder.iterdir()] == [".kernel"]
    assert run_mocked(count_compiles) == 0


@pytest.mark.process
def test_a_folder_that_cannot_be_made_costs_only_a_rebuild(run_mocked, folder):
    folder.parent.write_text("A file in the way stops root too.")
    assert run_mocked(count_compiles) == 1


def test_a_read_only_folder_is_still_read(folder, monkeypatch):
    entry = Entry("kernel", ["key"])
    entry.write(b"old")

    def refuse(*_arguments, **_options):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(os, "mkdir", refuse)  # Permissions would not bind root.
    entry.write(b"new")
    assert entry.read() == b"old"


def test_a_full_disk_leaves_the_old_file_and_no_other(folder, monkeypatch):
    entry, write_bytes = Entry("kernel", ["key"]), Path.write_bytes
    entry.write(b"old")

    def write_part(path, data):
        write_bytes(path, data[:9])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_part)
    entry.write(b"new")
    assert entry.read() == b"old"
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_not_read(folder, damage):
    entry = Entry("kernel", ["key"])
    entry.write(b"some binary")
    assert entry.read() == b"some binary"
    (file,) = folder.iterdir()
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert entry.read() is None


def test_a_file_is_not_read_for_another_key(folder):
    first, second = Entry("kernel", ["ab", "c"]), Entry("kernel", ["a", "bc"])
    first.write(b"first")
    second.write(b"second")
    one, other = folder.iterdir()
    one.replace(other)
    assert first.read() is second.read() is None


def test_another_users_file_is_not_read(folder, monkeypatch):
    entry, user = Entry("kernel", ["key"]), os.geteuid()
    entry.write(b"code")
    if user == 0:  # Whose files everyone trusts.
        os.chown(next(folder.iterdir()), 1, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: user + 1)
    assert entry.read() is None
