import json
import shutil
import sys
import threading
from subprocess import run

from noircode.testing import Say
from tests.harness import wait_for


def test_twelve_racing_clients_share_one_server(own_noir):
    clients = [own_noir.spawn("run", f"prompt {number}") for number in range(12)]
    # Reading to the end also shows that the server kept none of their pipes.
    assert [client.communicate(timeout=100) for client in clients] == [("The script has ended.\n", "")] * 12
    assert len(own_noir.api.get("/api/session")) == 12
    assert own_noir.home.log().count("Listening") == 1


def as_version(noir, version, *arguments):
    program = f"import noircode; noircode.__version__ = {version!r}; from noircode.cli import main; main()"
    command = [sys.executable, "-c", program, *arguments]
    return run(command, env=noir.home.env, cwd=noir.project, capture_output=True, text=True, timeout=100)


def test_only_a_newer_client_replaces_the_server_and_only_when_it_is_idle(own_noir):
    own_noir.home.start()
    first, chat, gate = own_noir.home.record(), own_noir.chat(), threading.Event()
    own_noir.model.play(Say(["a", gate]))
    prompt = chat.prompt()
    chat.events.wait("session.text.delta")
    assert "replaced once it is idle" in as_version(own_noir, "99.0.0", "service", "start").stdout
    gate.set()
    chat.wait(prompt)
    wait_for(lambda: not own_noir.api.get("/api/info")["busy"])
    assert "Upgrade this copy" in as_version(own_noir, "0.0.1", "service", "start").stdout
    assert own_noir.home.record() == first
    as_version(own_noir, "99.0.0", "service", "start")
    assert own_noir.home.record().pid != first.pid


def test_serve_runs_in_the_foreground_until_it_is_stopped(own_noir):
    server = own_noir.spawn("serve")
    assert "Listening on http://127.0.0.1:" in server.stdout.readline()
    assert "already running" in own_noir.cli("serve").stderr
    assert own_noir.cli("service", "stop").stdout == "Stopped.\n"
    assert server.wait(60) == 0


def test_api_calls_the_server_and_streams_events(noir):
    stream = noir.spawn("api", "get", "/api/event")
    assert "server.connected" in stream.stdout.readline()
    body = json.dumps({"location": {"directory": str(noir.project)}})
    session = json.loads(noir.cli("api", "post", "/api/session", "-d", body).stdout)["data"]
    assert any("session.created" in line for line in stream.stdout)
    assert noir.cli("session", "delete", session["id"]).returncode == 0
    missing = noir.cli("api", "get", f"/api/session/{session['id']}")
    assert (missing.returncode, json.loads(missing.stderr)["_tag"]) == (1, "NotFoundError")


def test_api_runs_work_with_the_callers_environment(noir):
    chat = noir.chat()
    noir.cli("api", "post", f"/api/session/{chat.id}/shell", "-d", '{"command": "echo $C"}', env={"C": "blue"})
    assert chat.events.wait("session.shell.ended")["output"]["output"].strip() == "blue"


def test_the_server_is_still_found_when_its_state_folder_is_cleared(own_noir):
    own_noir.home.start()
    shutil.rmtree(own_noir.home.state)
    assert own_noir.cli("run", "go").returncode == 0
    assert own_noir.cli("service", "stop").stdout == "Stopped.\n"
    wait_for(lambda: not own_noir.home.running())
