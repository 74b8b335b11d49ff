"""Run blocking calls beside an event loop."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
lazy import asyncio  # An interface begins its first call before it has loaded this.


def begin[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    """In a daemon thread: unlike an executor's, it cannot hold up quitting while a server is stuck."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


async def in_thread[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return await asyncio.wrap_future(begin(function, *args, **kwargs))
