import pytest

from noircode.runtime import execution, outbox


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    for module in (execution, outbox):
        monkeypatch.setattr(module, "backoff_ms", lambda *_: 1)
