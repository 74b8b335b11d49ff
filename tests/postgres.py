"""A PostgreSQL server of the tests' own, on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = debian[-1] if debian else shutil.which("initdb")
    assert found, "PostgreSQL is not installed; tests/run installs it."
    return Path(found).resolve().parent


class Postgres:
    """Without `durable` it skips fsync, which only a crash of the whole machine could tell."""

    def __init__(self, durable=False):
        self._durable, self.port, self.password = durable, free_port(), secrets.token_hex(12)
        self.url = f"postgresql://noir:{self.password}@127.0.0.1:{self.port}/postgres"
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="noir-postgres-"))
        (self._folder / "password").write_text(self.password)
        if self._user:
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, self._user)
        self._run("initdb", "--no-sync", "--username=noir", "--pwfile=password", "--auth=password", "-E", "UTF8")
        self._start()
        return self

    def __exit__(self, *error):
        self._run("pg_ctl", "stop", "-m", "immediate")
        shutil.rmtree(self._folder)

    def crash_and_restart(self):
        self._run("pg_ctl", "stop", "-m", "immediate")
        self._start()

    def _start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c max_connections=200 {'' if self._durable else '-F'}"
        self._run("pg_ctl", "start", "-l", "log", "-o", options)

    def _run(self, program, *arguments):
        command = [_programs() / program, "-D", "data", *arguments]
        place = {"cwd": self._folder, "user": self._user, "env": {"PATH": os.environ["PATH"], "LC_ALL": "C"}}
        done = subprocess.run(command, **place, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
