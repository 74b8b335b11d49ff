import secrets

import pytest

from noircode.store import postgres_store, sqlite_store


@pytest.fixture
def schema():
    return f"test_{secrets.token_hex(6)}"


@pytest.fixture(params=["sqlite", "postgres"])
async def store(request, tmp_path, schema):
    if request.param == "sqlite":
        store = sqlite_store(tmp_path / "noir.db")
    else:
        store = postgres_store(request.getfixturevalue("postgres").url, schema=schema, connections=4)
    yield store
    await store.close()
