import os
import subprocess
import sys
from pathlib import Path

import pytest

from noircode.workspace.process import Launch, Process
from noircode.workspace.watcher import Watcher
from tests.harness import alive, wait_for

OWNER = """
import subprocess, sys
from noircode.workspace.reaper import Family
from noircode.workspace.watcher import Watcher
watcher = Watcher()
watcher.start()
watched, released = (
    subprocess.Popen(["sh", "-c", "sleep 60 & echo $$ $!; wait"], start_new_session=True, stdout=subprocess.PIPE)
    for _ in range(2)
)
for child in (watched, released):
    watcher.watch(Family(child.pid))
watcher.release(Family(released.pid))
print((watched.stdout.readline() + released.stdout.readline()).decode().replace("\\n", " "), flush=True)
sys.stdin.read()
"""


def test_any_watched_child_and_its_children_die_with_a_killed_owner():
    with subprocess.Popen([sys.executable, "-c", OWNER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        child, grandchild, released, _ = map(int, owner.stdout.readline().split())
        owner.kill()
    wait_for(lambda: not alive(child) and not alive(grandchild))
    assert alive(released)
    os.killpg(released, 9)


@pytest.mark.anyio
@pytest.mark.parametrize("pidfd", [True, False])
async def test_a_process_is_followed_to_its_end_and_leaks_no_descriptor(monkeypatch, pidfd):
    if not pidfd:
        monkeypatch.delattr(os, "pidfd_open", raising=False)
    watcher, written, before = Watcher(), [], set(os.listdir("/dev/fd"))
    # The survivor closes every descriptor, so only its session shows that it is there.
    survivor = "import os, time; os.closerange(0, 999); time.sleep(0.2)"
    launch = Launch(["sh", "-c", f'echo hi; {sys.executable} -IS -c "{survivor}" & echo $!; exit 5'], Path("/"), {})
    process = Process.start(launch, written.append, watcher)
    assert await process.exited == 5
    await process.gone
    greeting, pid = b"".join(written).split()
    assert greeting == b"hi" and not alive(int(pid))
    with pytest.raises(FileNotFoundError):
        Process.start(Launch(["/no/such/program"], Path("/"), {}), written.append, watcher)
    watcher.close()
    assert set(os.listdir("/dev/fd")) <= before
