"""Unit tests start no server and no process. One that tries to fails."""

import os
import socket
import subprocess

import pytest

_FORBIDDEN = (
    (socket.socket, "bind"),
    (socket.socket, "connect"),
    (subprocess.Popen, "__init__"),
    (os, "fork"),
)


def _refuse(*_, **__):
    pytest.fail("A test that needs a socket or a process belongs in tests/integration.")


def _without_sockets_or_processes():
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in _FORBIDDEN:
            patch.setattr(owner, name, _refuse)
        return (yield)


# These are hooks because a fixture would not cover the setup of fixtures with a wider scope.
@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _without_sockets_or_processes())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _without_sockets_or_processes())
