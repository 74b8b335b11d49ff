"""Two things that only a separate process can ask of Linux. Run as a script, on the standard library."""

import os
import sys

_CREATE_RULESET, _RESTRICT_SELF = 444, 446  # Landlock's calls, the same on every architecture
_SCOPE_ABSTRACT_UNIX_SOCKET = 1
_PR_SET_NO_NEW_PRIVS = 38
_SIGPIPE, _SIGXFSZ = 13, 25  # importing `signal` would take as long as all the rest


def send_sockets() -> None:
    """A socket stays in the network namespace where it was made, whoever holds it."""
    import socket
    from contextlib import suppress

    made = [socket.socket(socket.AF_INET)]
    with suppress(OSError):
        made.append(socket.socket(socket.AF_INET6))
    socket.send_fds(socket.socket(fileno=0), [b"."], [one.fileno() for one in made])


def run_scoped(argv: list[str]) -> None:
    """Abstract sockets, such as X11's, come with the host's network. Linux 6.12 can shut them out."""
    import ctypes

    libc, word = ctypes.CDLL(None), ctypes.c_long
    attributes = (ctypes.c_uint64 * 3)(0, 0, _SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = libc.syscall(word(_CREATE_RULESET), attributes, word(ctypes.sizeof(attributes)), word(0))
    if ruleset >= 0:
        libc.prctl(_PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
        if libc.syscall(word(_RESTRICT_SELF), word(ruleset), word(0)):
            sys.exit("The sandbox could not shut out the host's abstract sockets.")
    for number in (_SIGPIPE, _SIGXFSZ):  # Python ignores these, and so would the command
        libc.signal(number, None)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    if sys.argv[1] == "sockets":
        send_sockets()
    else:
        run_scoped(sys.argv[2:])
