"""Find the background server, or start it."""

import fcntl
import json
import os
import re
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING
lazy import select
lazy import subprocess

from noircode.client.errors import Unreachable
from noircode.config.paths import log_file
from noircode.config.private import private_folder
from noircode.config.service import ALLOCATOR, Service, lock_file, running_service, service_alive

if TYPE_CHECKING:
    from subprocess import Popen

WAIT_SECONDS = 60
MAX_LOG_BYTES = 5 * 2**20
_started: list[Popen[bytes]] = []  # kept, so that Python does not warn of children that are meant to outlive it


def release_number(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def ensure_service() -> Service:
    if service := running_service():
        return service
    try:
        with lock_file("start.lock") as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)  # One client starts it; the others wait here.
            deadline = time.monotonic() + WAIT_SECONDS
            while service_alive():
                if service := running_service():
                    return service
                if time.monotonic() > deadline:
                    raise Unreachable("The service is stuck starting or stopping. See `noircode service logs`.")
                time.sleep(0.02)
            return start_server()[0]
    except OSError as error:
        raise Unreachable(f"Cannot start the service: {error}") from None


def start_server(private: bool = False) -> tuple[Service, Popen[bytes]]:
    """The server gets none of our pipes, nor our terminal. A private one ends when its stdin is closed."""
    path = log_file()
    private_folder(path.parent)
    if path.exists() and path.stat().st_size > MAX_LOG_BYTES:
        path.replace(path.with_suffix(".log.1"))
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "noircode.server", *["--private"] * private],
            stdin=subprocess.PIPE if private else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd="/",
            env={**os.environ, **ALLOCATOR},
            start_new_session=True,
        )
    _started.append(process)
    assert process.stdout
    with process.stdout as report:
        line = report.readline() if select.select([report], [], [], WAIT_SECONDS)[0] else b""
    outcome = json.loads(line or b"{}")
    if "url" not in outcome:
        raise Unreachable(outcome.get("error") or f"The service did not start. See {path}.")
    return Service(**outcome), process


def wait_until_gone(service: Service, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while service_alive() and running_service() in (service, None):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def stop_service() -> bool:
    """Say whether there was one. Its turns go on at the next start."""
    service = running_service()
    for how in (signal.SIGTERM, signal.SIGKILL) if service else ():
        assert service
        with suppress(ProcessLookupError):
            os.kill(service.pid, how)
        if wait_until_gone(service, 10):
            break
    return service is not None
