"""The `lanewise` command, as installed."""

import os
import subprocess
import sys
from importlib.metadata import entry_points

import pytest

import lanewise as lw
from lanewise.cli import main


@pytest.mark.cpu_only
def test_info_names_the_target_threads_and_devices(capsys, target):
    assert main(["info"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].startswith(f"CPU target: {target} ")
    assert lines[2].split() == ["Threads:", str(lw.get_num_threads())]
    assert [line.split()[0] for line in lines[3:5]] == ["Devices:", "cpu"]


def test_a_missing_command_is_a_usage_error(capsys):
    with pytest.raises(SystemExit) as stop:
        main([])
    assert stop.value.code == 2
    assert "COMMAND" in capsys.readouterr().err


def test_the_wheel_installs_the_command():
    (script,) = entry_points(group="console_scripts", name="lanewise")
    assert script.load() is main


@pytest.mark.process
def test_the_environment_reaches_the_command():
    variables = {"LANEWISE_CPU_TARGET": "portable", "LANEWISE_NUM_THREADS": "3"}
    output = subprocess.check_output(
        [sys.executable, "-m", "lanewise", "info"], env=os.environ | variables, text=True
    )
    assert "CPU target: portable" in output
    assert "Threads:    3" in output
