import base64
import json
import re
import subprocess
from pathlib import Path

import pytest

from noircode.client.errors import ApiError
from noircode.client.http import send
from noircode.testing import Call


def status(noir, method, path, body=None, **headers):
    with send(noir.home.record(), method, path, body, headers) as response:
        return response.status


def test_every_route_needs_the_password_and_our_own_host_and_origin(noir):
    paths = noir.api.get("/openapi.json")["paths"]
    calls = [(method.upper(), re.sub(r"{\w+}", "x", path)) for path in paths for method in paths[path]]
    assert len(calls) > 30
    for method, path in calls:
        if path.startswith(("/api/", "/openapi")):
            assert status(noir, method, path, Authorization="") == 401, path
            assert status(noir, method, path, Authorization="Bearer wrong") == 401, path
        assert status(noir, method, path, Origin="http://elsewhere.example") == 403, path
        assert status(noir, method, path, Host="elsewhere.example") == 403, path


def test_basic_auth_takes_any_user_name(noir):
    credentials = base64.b64encode(f"anyone:{noir.home.record().password}".encode()).decode()
    assert status(noir, "GET", "/api/info", Authorization=f"Basic {credentials}") == 200


def test_private_files_are_readable_by_the_user_alone(noir):
    for path in (noir.home.state / "service.json", noir.home.data / "noircode.db", noir.home.data):
        assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("route", "body", "code", "words"),
    [
        ("prompt", {}, 400, "text: Field required"),
        ("prompt", {"text": " "}, 400, "empty"),
        ("prompt", {"text": "x", "delivery": "soon"}, 400, "'steer' or 'queue'"),
        ("agent", {"agent": "nosuch"}, 400, "build, plan"),
        ("model", {"model": {"providerID": "nosuch", "id": "x"}}, 400, "nosuch"),
        ("nosuch", {}, 404, "no route"),
    ],
)
def test_a_bad_request_names_its_cause(noir, route, body, code, words):
    with pytest.raises(ApiError, match=words) as raised:
        noir.chat().post(route, **body)
    assert raised.value.status == code


def test_bodies_that_are_broken_deep_or_huge_are_refused(noir):
    assert status(noir, "POST", "/api/session", b"{") == 400
    assert status(noir, "POST", "/api/session", b"[" * 100_000) == 400
    assert status(noir, "POST", "/api/session", None, **{"Content-Length": str(10**9)}) == 413


def test_sessions_are_listed_renamed_forked_and_deleted(noir):
    first, second = noir.chat(), noir.chat()
    first.turn("An answer.", text="A question \0 \U0001f600")
    first.call("PATCH", body={"title": "Renamed"})
    page = noir.api.request("GET", "/api/session", query={"directory": noir.project, "limit": 1})
    rest = noir.api.request("GET", "/api/session", query={"directory": noir.project, "cursor": page["cursor"]["next"]})
    assert [session["id"] for session in page["data"] + rest["data"]] == [first.id, second.id]
    assert [session["id"] for session in noir.api.get("/api/session", {"search": "RENAMED"})] == [first.id]
    fork = first.post("fork")
    messages = first.messages()
    first.call("DELETE")
    assert noir.api.get(f"/api/session/{fork['id']}/message") == messages
    with pytest.raises(ApiError, match="no session"):
        first.get()


def test_messages_page_in_both_directions(noir):
    chat = noir.chat()
    chat.turn("one")
    chat.turn("two")
    everything = chat.messages()
    assert chat.get("message", limit=2, cursor=everything[1]["id"]) == everything[2:4]
    assert chat.get("message", limit=2, cursor=everything[4]["id"], order="desc") == everything[3:1:-1]


def test_selecting_an_agent_and_a_model_is_recorded(noir):
    chat = noir.chat()
    chat.post("agent", agent="plan")
    chat.post("model", model={"providerID": "local", "id": "other"})
    chat.turn("ok")
    assert chat.events.wait("session.agent.selected")["agent"] == "plan"
    assert chat.events.wait("session.model.selected")["model"]["id"] == noir.model.requests[0]["model"] == "other"


def test_the_opencode_client_drives_a_session(noir):
    noir.model.play(Call("shell", command="echo outside > made.txt"), "All done.")
    service = noir.home.record()
    script = Path(__file__).with_name("opencode_client.js")
    result = subprocess.run(["node", script, service.url, service.password, noir.project], capture_output=True)
    assert result.returncode == 0, result.stderr
    seen = json.loads(result.stdout)
    assert (seen["text"], seen["asked"]) == ("All done.", "shell")
    assert [message["type"] for message in seen["messages"] if message["type"] != "system"] == [
        *("user", "assistant", "assistant", "idle")
    ]
    assert (noir.project / "made.txt").read_text() == "outside\n"
