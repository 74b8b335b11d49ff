"""Shut out abstract Unix sockets, such as X11's, which come with the host's network. It takes Linux 6.12."""

import os
lazy import ctypes

from noircode.workspace.sandbox.contract import SandboxError

_CREATE_RULESET, _RESTRICT_SELF = 444, 446  # Landlock's calls, the same on every architecture
_SCOPE_ABSTRACT_UNIX_SOCKET = 1
_PR_SET_NO_NEW_PRIVS = 38


def scope_thread() -> None:
    """For good, for this thread alone and for all that it starts."""
    libc, word = ctypes.CDLL(None), ctypes.c_long
    attributes = (ctypes.c_uint64 * 3)(0, 0, _SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = libc.syscall(word(_CREATE_RULESET), attributes, word(ctypes.sizeof(attributes)), word(0))
    if ruleset < 0:
        return
    libc.prctl(_PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
    failed = libc.syscall(word(_RESTRICT_SELF), word(ruleset), word(0))
    os.close(ruleset)
    if failed:
        raise SandboxError("the host's abstract sockets could not be shut out")
