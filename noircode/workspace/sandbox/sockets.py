"""A script that hands new sockets to the server. They stay in the network namespace where it runs."""

import socket
from contextlib import suppress

if __name__ == "__main__":
    made = [socket.socket(socket.AF_INET)]
    with suppress(OSError):
        made.append(socket.socket(socket.AF_INET6))
    socket.send_fds(socket.socket(fileno=0), [b"."], [one.fileno() for one in made])
