"""`kill -9` at the worst moments."""

import resource
import signal
import sqlite3
import threading
from contextlib import closing

import pytest

from noircode.client.errors import ApiError
from noircode.testing import Call, Say
from tests.harness import Chat, alive, wait_for


def restarted(noir, chat):
    """Follow the session from its very first event on a new server."""
    noir.home.kill()
    noir.home.start()
    chat.events.close()
    chat.events = noir.follow(chat.id, after="0")


def test_run_finishes_when_the_server_is_killed_while_streaming(own_noir):
    own_noir.model.play(Say(["The first half", threading.Event()]), "The whole answer.")
    run = own_noir.spawn("run", "go")
    wait_for(lambda: own_noir.model.requests)
    own_noir.home.kill()
    assert run.communicate(timeout=60)[0] == "The whole answer.\n"
    assert run.returncode == 0


def test_a_command_cut_off_by_a_kill_dies_and_is_not_repeated(own_noir):
    marks = own_noir.project / "marks"
    own_noir.model.play(
        Call("shell", command="echo $$ >> marks; sleep 60"), Call("shell", command="echo $COLOUR"), "Recovered."
    )
    run = own_noir.spawn("run", "--auto", "go", env={"COLOUR": "blue"})
    pid = int(wait_for(lambda: marks.exists() and marks.read_text()))
    own_noir.home.kill()
    assert run.communicate(timeout=60)[0] == "Recovered.\n"
    wait_for(lambda: not alive(pid))
    assert marks.read_text() == f"{pid}\n"
    unknown, colour = (request["messages"][-1]["content"] for request in own_noir.model.requests[1:])
    assert "outcome is unknown" in unknown
    assert colour.strip() == "blue"


def test_a_pending_approval_can_be_answered_once_after_a_kill(own_noir):
    own_noir.home.start()
    chat = own_noir.chat()
    own_noir.model.play(Call("shell", command="echo ran >> marks"), "Done.")
    prompt, request = chat.prompt(), chat.asked()
    restarted(own_noir, chat)
    assert chat.get("permission") == chat.get("state")["permissions"] == [request]
    chat.reply(request)
    with pytest.raises(ApiError, match="already been answered"):
        chat.reply(request)
    assert chat.wait(prompt)["type"] == "session.execution.succeeded"
    assert (own_noir.project / "marks").read_text() == "ran\n"
    stored = [event["durable"]["seq"] for event in chat.events if "durable" in event]
    assert stored == list(range(len(stored)))


def test_a_resumed_turn_waits_for_its_environment_which_was_never_stored(own_noir):
    own_noir.home.start(COLOUR="red")
    chat = own_noir.chat()
    variables = own_noir.home.env | {"COLOUR": "blue", "PRIVATE": "never-on-disk"}
    own_noir.model.play(Say(["a", threading.Event()]), Call("shell", command="echo $COLOUR"))
    prompt = chat.prompt(environment=variables, options={"auto": True})
    chat.events.wait("session.text.delta")
    restarted(own_noir, chat)
    wait_for(lambda: chat.get()["metadata"].get("paused"))
    assert len(own_noir.model.requests) == 1
    body = {"directory": str(own_noir.project), "sessionID": chat.id, "variables": variables}
    own_noir.api.call("PUT", "/api/environment", body)
    chat.wait(prompt)
    assert chat.results()[0].strip() == "blue"
    assert not any(b"never-on-disk" in path.read_bytes() for path in own_noir.home.path.rglob("*") if path.is_file())


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_work_cut_off_long_ago_waits_for_the_user(own_noir, how):
    own_noir.home.start()
    chat = own_noir.chat()
    own_noir.model.play(Say(["a", threading.Event()]))
    chat.prompt("old")
    chat.events.wait("session.text.delta")
    queued = chat.prompt("old and queued", delivery="queue")
    own_noir.home.stop(how)
    with closing(sqlite3.connect(own_noir.home.data / "noircode.db")) as database, database:
        database.execute("UPDATE inbound_jobs SET active_at = active_at - 11 * 60000")
    restarted(own_noir, chat)
    assert chat.wait(queued)["data"]["reason"] == "inactivity"
    assert len(own_noir.model.requests) == 1
    chat.turn("Going on.", text="continue")
    assert "old and queued" in str(own_noir.model.requests[1])


def test_a_clean_restart_carries_the_turn_on(own_noir):
    own_noir.home.start()
    chat = own_noir.chat()
    own_noir.model.play(Say(["a", threading.Event()]), "Done.")
    prompt = chat.prompt()
    chat.events.wait("session.text.delta")
    assert own_noir.cli("service", "restart").returncode == 0
    wait_for(lambda: Chat(own_noir, chat.id).get()["status"] == "idle")
    assert chat.wait(prompt)["type"] == "session.execution.succeeded"


def test_a_damaged_database_is_reported_and_left_alone(own_noir):
    own_noir.home.data.mkdir(parents=True)
    database = own_noir.home.data / "noircode.db"
    database.write_bytes(b"not a database, but precious" * 200)
    result = own_noir.cli("run", "go")
    assert (result.returncode, "is damaged" in result.stderr) == (1, True)
    assert database.read_bytes() == b"not a database, but precious" * 200


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_is_reported_and_the_turn_goes_on_once_there_is_room(own_noir):
    own_noir.home.start()
    chat, gate = own_noir.chat(), threading.Event()
    own_noir.model.play(Say(["a", gate], calls=[Call("write", path="made.txt", content="x")]), "Done.")
    prompt = chat.prompt()
    chat.events.wait("session.text.delta")
    resource.prlimit(own_noir.home.record().pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    gate.set()
    assert "noircode.db" in chat.events.wait("session.metadata.updated")["metadata"]["paused"]
    with pytest.raises(ApiError, match=r"noircode\.db"):
        chat.prompt("This one is not accepted.")
    assert not (own_noir.project / "made.txt").exists()
    restarted(own_noir, chat)
    assert chat.wait(prompt)["type"] == "session.execution.succeeded"


def test_the_turn_of_a_dead_run_is_not_taken_up_by_another_client(own_noir):
    own_noir.home.start()
    own_noir.model.play(Say(["a", threading.Event()]))
    run = own_noir.spawn("run", "--auto", "go")
    wait_for(lambda: own_noir.model.requests)
    run.send_signal(signal.SIGSTOP)
    own_noir.home.kill()
    run.kill()
    own_noir.home.start()
    chat = Chat(own_noir, own_noir.api.get("/api/session")[0]["id"])
    own_noir.cli("api", "get", f"/api/session/{chat.id}")
    assert chat.events.wait("session.execution.interrupted")["reason"] == "inactivity"
    assert len(own_noir.model.requests) == 1
