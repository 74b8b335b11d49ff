"""The coding agent on each database."""

import pytest

from noircode.client.errors import ClientError
from noircode.testing import Call
from tests.harness import Chat, Home, Noir


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_coding_turn_survives_a_crash(own_noir, request, database):
    noir = own_noir
    noir.configure(f'database = "{request.getfixturevalue("postgres").url}"' if database == "postgres" else "")
    noir.home.start()
    (noir.project / "sum.py").write_text("print(1 - 1)\n")
    chat, edit = noir.chat(), Call("edit", path="sum.py", old="1 - 1", new="1 + 1")
    noir.model.play(Call("read", path="sum.py"), edit, Call("shell", command="python3 sum.py"), "Fixed, zebra\0.")
    prompt, asked = chat.prompt(), chat.asked()
    noir.home.kill()
    noir.home.start()
    chat = Chat(noir, chat.id)
    chat.reply(asked)
    assert chat.wait(prompt)["type"] == "session.execution.succeeded" and chat.results()[2].strip() == "2"
    assert (noir.home.data / "noircode.db").exists() == (database == "sqlite")

    noir.follow(chat.id, "0").wait("session.execution.succeeded")
    assert chat.id in str(noir.api.get("/api/search", {"query": "zebra"}))
    assert "scripted" in str(noir.api.get("/api/stats")) and chat.get("usage") and chat.get("export")
    fork, listing = chat.post("fork"), {"directory": str(noir.project)}
    chat.call("DELETE")
    assert [session["id"] for session in noir.api.get("/api/session", listing)] == [fork["id"]]
    assert "Traceback" not in noir.home.log()


def test_a_session_is_changed_only_by_the_host_that_has_its_files(own_noir, postgres, tmp_path):
    here, there = own_noir, Noir(Home(tmp_path / "other"), own_noir.project, own_noir.model)
    try:
        for noir in (here, there):
            noir.configure(f'database = "{postgres.url}"')
            noir.home.start()
        chat = here.chat()
        chat.turn("Here.")
        seen = Chat(there, chat.id)
        assert len(seen.messages("assistant")) == 1
        with pytest.raises(ClientError, match="changed only there"):
            seen.prompt()
        chat.call("DELETE")
    finally:
        there.close()
        there.home.stop()
