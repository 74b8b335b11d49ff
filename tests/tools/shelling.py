"""What the tests of the shell and its sandbox share."""

import random
import socket
import subprocess
import sys

from noircode.testing import Call

PYTHON = sys.executable


def sh(command, **arguments):
    return Call("shell", command=command, **arguments)


def run(chat, *commands, **options):
    """Play commands in one turn; return what the model was told of each."""
    chat.turn(*(sh(command) if isinstance(command, str) else command for command in commands), "Done.", **options)
    return chat.results()[-len(commands) :]


class Sleeper:
    """A `sleep` that can be told from all others, from outside any process namespace."""

    def __init__(self):
        self.command = f"sleep 100.{random.SystemRandom().randrange(10**12)}"

    def __str__(self):
        return self.command

    def running(self):
        table = subprocess.run(["ps", "-Ao", "args="], capture_output=True, text=True).stdout
        return self.command in table.splitlines()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(["git", *identity, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def repository(folder):
    folder.mkdir(exist_ok=True, parents=True)
    git(folder, "init", "-qb", "main")
    git(folder, "config", "user.name", "Test")
    git(folder, "config", "user.email", "test@example.com")
    git(folder, "commit", "-qm", "First", "--allow-empty")
    return folder
