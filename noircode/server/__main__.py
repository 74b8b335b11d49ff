"""The background server, as clients start it. Its one line of output says where it is, or what went wrong."""

import gc
import json
import os
import sys

from noircode.protocol.imports import import_lazily
lazy from noircode.config.service import ALLOCATOR
lazy from noircode.server.logs import log_to_stderr
lazy from noircode.server.main import CannotServe, serve

# Each would bring along much that a server never uses, such as a command line or a cookie jar.
LIBRARIES = (
    *("asyncio", "httpx", "pydantic.main", "pydantic.type_adapter", "pydantic.plugin._loader", "sse_starlette.sse"),
    *("uvicorn.config", "uvicorn.server", "starlette.applications", "starlette.requests", "starlette.responses"),
)
UNUSED = ("uvicorn.main", "httpx._main", "python_multipart", "multipart")


def _report(outcome: dict[str, object]) -> None:
    print(json.dumps(outcome), flush=True)
    os.dup2(2, 1)  # Let go of the starter's pipe.


def main() -> None:
    gc.disable()  # until the server is up: imports make many objects and no garbage
    import_lazily(*LIBRARIES, without=UNUSED)
    # No pydantic plugin is to see sessions. Its variable for this would reach the commands that the server runs.
    vars(sys.modules["pydantic.plugin._loader"])["_plugins"] = {}
    for name in ALLOCATOR:  # They are not for the commands that the server runs.
        os.environ.pop(name, None)
    log_to_stderr()
    try:
        serve(lambda service: _report(service._asdict()), private="--private" in sys.argv)
    except CannotServe as error:
        _report({"error": str(error)})
        sys.exit(1)


if __name__ == "__main__":
    main()
