"""The process that tracks one project, so that scans take neither the server's lock nor its memory.

Its arguments are the project, undo's folder, and other folders to stay out of.
It reads requests as JSON lines, `[method, busy paths, *arguments]`, and answers each with an empty line.
Any failure ends it: the steps that it left open then say that their record is incomplete.
"""

import gc
import json
import os
import select
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import suppress

from noircode.workspace.snapshots.history import History
from noircode.workspace.snapshots.mirror import Limits, Mirror
from noircode.workspace.snapshots.pack import Pack, sweep_packs
from noircode.workspace.snapshots.state import MB
from noircode.workspace.snapshots.tracker import Tracker
from noircode.workspace.snapshots.watch import Watcher, watch

QUIET_SECONDS = 0.2  # without a request, before an audit that nobody waits for
HOME_LIMITS = Limits(entries=20_000, bytes=256 * MB, seconds=3)


def open_tracker(
    root: str, folder: str, *own: str, watcher: Watcher | None = None, limits: Limits | None = None
) -> Tracker:
    history = History(folder)
    os.makedirs(folder, 0o700, exist_ok=True)
    pack = Pack.claim(os.path.join(folder, "mirrors"), root)
    if limits is None:
        holds_home = os.path.join(os.path.realpath(os.path.expanduser("~")), "").startswith(os.path.join(root, ""))
        limits = HOME_LIMITS if holds_home else Limits()
        limits = limits._replace(bytes=min(limits.bytes, shutil.disk_usage(folder).free // 4))
    watcher = watcher or watch(root, os.path.join(pack.folder, "markers"))
    mirror = Mirror(root, [os.path.realpath(path) for path in (folder, *own)], pack, watcher, limits)
    mirror.load()
    return Tracker(mirror, history)


def close_tracker(tracker: Tracker) -> None:
    for key in list(tracker.running):
        tracker.end(key)
    tracker.flush()
    tracker.history.close()
    tracker.mirror.save()
    tracker.watcher.close()
    sweep_packs(os.path.dirname(tracker.mirror.pack.folder))
    tracker.mirror.pack.close()


def serve(tracker: Tracker) -> None:
    unread = b""
    while True:
        patience = 0 if tracker.owed else QUIET_SECONDS
        while tracker.audit and not tracker.running and not select.select([0], [], [], patience)[0]:
            tracker.advance_audit()
            patience = 0
        if not (received := os.read(0, MB)):
            return
        *requests, unread = (unread + received).split(b"\n")
        for request in requests:
            method, busy, *arguments = json.loads(request)
            tracker.busy = set(busy)
            getattr(tracker, method)(*arguments)
            os.write(1, b"\n")


def main() -> None:
    gc.disable()  # it would walk an entry for each file, again and again, and find no cycle
    # Being told to stop reads as the end of the requests.
    signal.signal(signal.SIGTERM, lambda *_: os.dup2(os.open(os.devnull, os.O_RDONLY), 0))
    _, root, *folders = sys.argv
    try:
        tracker = open_tracker(root, *folders)
        with suppress(BrokenPipeError):
            serve(tracker)
        if tracker.running:  # the server died; its commands are about to
            time.sleep(0.1)
        close_tracker(tracker)
    except (OSError, sqlite3.Error) as error:
        sys.exit(f"Undo could not track {root}: {error}")


if __name__ == "__main__":
    main()
