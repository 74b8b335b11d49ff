"""Past each stated limit the server refuses, and under a memory cap it stays up."""

import resource

import pytest

from noircode.client.errors import ApiError
from noircode.testing import Call, Raw, Say
from tests.harness import wait_for

CAP_BYTES = 900 * 2**20  # of address space, so thread stacks and libraries count


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_oversized_input_is_refused_under_a_memory_cap(own_noir):
    own_noir.home.start()
    own_noir.configure("[limits]\nmodel_retries = 0")
    chat, pid = own_noir.chat(), own_noir.home.record().pid
    resource.prlimit(pid, resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    with (own_noir.project / "huge.txt").open("w") as huge:
        huge.write("text\n" * 10_000)
        huge.truncate(4 * 2**30)

    with pytest.raises(ApiError, match="8000000 characters"):
        chat.prompt("x" * 8_000_001)
    calls = [Call("edit", path="huge.txt", old="text", new="x"), Call("todo", items=[{"content": "x"}] * 101)]
    chat.turn(calls, auto=True)
    assert [state["status"] for state in chat.calls()] == ["error", "error"]
    assert "16 MB" in chat.results()[0]
    assert "characters" in chat.turn(Say(["x" * 10**6] * 33), outcome="failed")["error"]["message"]
    assert "64 MB" in chat.turn(Raw(["data: ", *["x" * 2**20] * 65]), outcome="failed")["error"]["message"]
    (own_noir.project / "huge.txt").rename(own_noir.project / "AGENTS.md")
    assert "256 kB" in chat.turn(outcome="failed")["error"]["message"]
    assert own_noir.api.get("/api/info")["pid"] == pid


def test_a_session_holds_a_hundred_waiting_prompts(noir):
    chat = noir.chat()
    noir.model.play(Call("shell", command="touch x"))
    chat.prompt()
    wait_for(lambda: chat.get("permission"))
    for _ in range(100):
        chat.prompt(delivery="queue")
    with pytest.raises(ApiError, match="100 prompts"):
        chat.prompt(delivery="queue")
