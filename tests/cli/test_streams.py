"""Standard streams that fail, and interrupts during clean-up."""

import os
import sys

import pytest
from kit.project import COMMAND

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs sh and /dev/full")


def redirected(project, redirection, *arguments):
    return project.call("sh", "-c", f'exec "$@" {redirection}', "sh", *COMMAND, *arguments)


@on_linux
@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
@pytest.mark.parametrize("command", ["--help", "explain", "matrix", "cache info", "diff a.txt a.txt"])
def test_lost_output_is_never_a_pass(project, redirection, command):
    project.write("a.txt", "oak==1.0\n")
    outcome = redirected(project, redirection, *command.split())
    assert outcome.exit == 3, outcome
    [line] = outcome.err.splitlines()
    assert line.startswith("wheelproof: error: cannot write to standard output")


@on_linux
def test_a_closed_standard_error_changes_no_status(project):
    project.write("a.txt", "oak==1.0\n")
    assert redirected(project, "2>&-", "diff", "a.txt", "a.txt").exit == 0
    assert redirected(project, "2>&-", "explain", "nonsense").exit == 2


def test_a_reader_that_left_is_no_loss(project):
    reading, writing = os.pipe()
    os.close(reading)
    with project.spawn(*COMMAND, "explain", stdout=writing) as child:
        os.close(writing)
        _, said = child.communicate()
    assert (child.returncode, said) == (0, b"")


def test_a_flag_is_not_reported_as_the_command(project):
    assert project.plain("--format", "json").report["command"] == ""
    assert project.plain("--format", "json", "lock").report["command"] == "lock"


def test_the_scratch_folder_goes_even_if_close_is_never_reached(project):
    code = "from wheelproof.system.process import Runner; print(Runner().scratch()); raise KeyboardInterrupt"
    assert str(project.temporary) in project.call(sys.executable, "-c", code).out
    assert not list(project.temporary.iterdir())
