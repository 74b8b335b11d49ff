"""Fork a real server for each line of input, so that a restart costs no imports.

A line gives its environment and, optionally, the commit at which it is to die by SIGKILL.
"""

import itertools
import json
import os
import signal
import sys

from noircode.server.app import all_endpoints
from noircode.server.logs import log_to_stderr
from noircode.server.main import serve
from noircode.store import sqlite


def die_at(boundary):
    """Each commit has two boundaries: just before it, and just after."""
    transact, boundaries = sqlite._transact, itertools.count()

    def cross():
        if next(boundaries) == boundary:
            os.kill(os.getpid(), signal.SIGKILL)

    def fatal_transact(database, work):
        async def then_cross(sql):
            result = await work(sql)
            cross()
            return result

        committed = transact(database, then_cross)
        cross()
        return committed

    sqlite._transact = fatal_transact


def live(order):
    def ready(service):
        if order["boundary"] is not None:
            die_at(order["boundary"])
        print(service.pid, flush=True)

    os.environ.clear()
    os.environ.update(order["env"])
    log_to_stderr()
    serve(ready)


if __name__ == "__main__":
    all_endpoints()
    for line in sys.stdin:
        if not (pid := os.fork()):
            live(json.loads(line))
            os._exit(0)
        os.waitpid(pid, 0)
        print("gone", flush=True)
