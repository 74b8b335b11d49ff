"""The Linux sandbox.

An idle shell holds a session's process and network namespaces, so that one command can reach or
kill what an earlier one started. Each command enters those, and gets its own mounts from bubblewrap.
The holder is process 1 and reads a pipe from the server: when that closes, the kernel ends them all.

A command with the host's network is started from a thread that Landlock restricts. So is the holder,
since Landlock lets a process enter the namespaces only of those that share its restrictions.
"""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from noircode.workspace.process import Launch, bash
from noircode.workspace.reaper import Family
from noircode.workspace.sandbox import landlock, sockets
from noircode.workspace.sandbox.bridge import Bridge
from noircode.workspace.sandbox.contract import Policy, SandboxError
from noircode.workspace.sandbox.mounts import mount_arguments

# Not PATH, which often holds a folder that confined commands can write to.
SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin:/home/linuxbrew/.linuxbrew/bin"
_UNPRIVILEGED = ("--unshare-user", "--cap-drop", "ALL")


@cache
def _program(name: str) -> str:
    if path := shutil.which(name, path=SYSTEM_PATH):
        return os.path.realpath(path)
    raise SandboxError(f"{name} is not installed")


class Bubblewrap:
    def __init__(self) -> None:
        self._holder: subprocess.Popen[bytes] | None = None
        self._pid = 0  # of its process 1
        self._scoped = ThreadPoolExecutor(1)  # its thread starts with the holder, and ends with it
        self._lock = asyncio.Lock()
        self._bridge = Bridge(self._sockets_inside)

    async def confine(self, launch: Launch, policy: Policy) -> Launch:
        await self._hold()
        argv = self._enter("--mount", "--pid") + ([] if policy.network else ["--net"])
        argv += [_program("bwrap"), *_UNPRIVILEGED, "--unshare-ipc", *mount_arguments(policy)]
        # The loader's variables could put a project's code into the programs that do the confining.
        environment = {**launch.environment, "TMPDIR": "/tmp"}
        for name in [name for name in environment if name.startswith(("LD_", "GCONV_"))]:
            argv += ["--setenv", name, environment.pop(name)]
        confined = Launch([*argv, "--chdir", str(launch.cwd), "--", *launch.argv], Path("/"), environment)
        return replace(confined, spawn=self._spawn_scoped) if policy.network else confined

    async def connect(self, families: Sequence[Family]) -> None:
        await self._bridge.update(families)

    async def close(self) -> None:
        async with self._lock:
            await self._release()

    def _enter(self, *namespaces: str) -> list[str]:
        return [_program("nsenter"), f"--target={self._pid}", "--preserve-credentials", "--user", *namespaces]

    def _spawn_scoped(self, argv: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        return self._scoped.submit(lambda: subprocess.Popen(argv, **options)).result()

    async def _hold(self) -> None:
        async with self._lock:
            if self._holder is None or self._holder.poll() is not None:
                await self._release()
                self._holder, self._pid = await asyncio.wrap_future(self._scoped.submit(_start_holder))

    async def _release(self) -> None:
        holder, self._holder = self._holder, None
        self._scoped.shutdown(wait=False)
        self._scoped = ThreadPoolExecutor(1)
        await self._bridge.update([])
        if holder:
            await asyncio.to_thread(_end_holder, holder)

    def _sockets_inside(self) -> list[socket.socket]:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                script = [sys.executable, "-I", "-S", sockets.__file__]
                subprocess.run([*self._enter("--net"), *script], stdin=theirs.fileno(), timeout=10)
            return [socket.socket(fileno=number) for number in socket.recv_fds(ours, 1, 2)[1]]


def _end_holder(holder: subprocess.Popen[bytes]) -> None:
    with holder:
        try:
            holder.communicate(timeout=0.1)
        except subprocess.TimeoutExpired:  # all are dead, and the host's init is slow to reap one
            holder.kill()


def _start_holder() -> tuple[subprocess.Popen[bytes], int]:
    landlock.scope_thread()
    argv = [_program("bwrap"), *_UNPRIVILEGED, "--unshare-pid", "--unshare-net", "--as-pid-1"]
    argv += ["--dev-bind", "/", "/", "--proc", "/proc"]
    reader, writer = os.pipe()
    with open(reader, "rb") as information:
        try:
            holder = subprocess.Popen(
                [*argv, "--info-fd", str(writer), bash(), "-c", "trap '' HUP INT QUIT TERM; echo; read -r _"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[writer],
                cwd="/",
                env={},
                start_new_session=True,
            )
        finally:
            os.close(writer)
        assert holder.stdout
        if (line := holder.stdout.readline()) != b"\n":
            holder.communicate()
            raise SandboxError(line.decode(errors="replace").strip() or "bwrap did not start")
        return holder, json.load(information)["child-pid"]
