import pytest

from noircode.testing import ScriptedModel
from tests.harness import Home, Noir
from tests.postgres import Postgres


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    yield home
    home.stop()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def noir(shared_home, project, model):
    """A fresh project, config and model on a running server that other tests use too. It is the cheap choice."""
    noir = Noir(shared_home, project, model)
    if not shared_home.running():
        shared_home.start()
    yield noir
    noir.close()
    noir.delete_sessions()


@pytest.fixture
def own_noir(tmp_path, project, model):
    """A home of the test's own, with no server yet: for tests that start, kill or count servers."""
    noir = Noir(Home(tmp_path / "home"), project, model)
    yield noir
    noir.close()
    noir.home.stop()
