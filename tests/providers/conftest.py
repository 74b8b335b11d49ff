from contextlib import AsyncExitStack, ExitStack

import pytest

from noircode.providers.network import Network
from tests.providers.talk import ADAPTERS
from tests.providers.vendors import KEY


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Gives this process empty folders, and keeps discovery off."""
    for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("NOIRCODE_OFFLINE", "1")
    return tmp_path


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield servers.enter_context


@pytest.fixture(params=ADAPTERS, ids=lambda kind: kind.__name__)
def vendor(request, serve):
    return serve(request.param())


@pytest.fixture
async def connect():
    """Makes an adapter for a fake, and closes it afterwards."""
    async with AsyncExitStack() as models:

        def make(vendor, **options):
            usual = {"model": vendor.model, "base_url": vendor.url, "api_key": KEY, "network": Network()}
            model = ADAPTERS[type(vendor)](**usual | options)
            models.push_async_callback(model.close)
            return model

        yield make
