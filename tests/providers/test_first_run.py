"""From no key to an answer, through the real server and command line."""

import json
import os
import pty
import stat

import pytest

from noircode.client.errors import ApiError
from noircode.testing import Call, Say
from tests.providers.loopback import as_json
from tests.providers.vendors import KEY, Answer, Messages


@pytest.fixture
def hosted(noir, serve):
    """A fake in Anthropic's place, and no other settings."""
    vendor = serve(Messages())
    noir.home.config_file.write_text("")
    noir.api.call("PUT", "/api/environment", {"directory": str(noir.project), "variables": address(vendor)})
    yield vendor
    (noir.home.data / "auth.json").unlink(missing_ok=True)


def address(vendor):
    return {"ANTHROPIC_BASE_URL": vendor.origin}


def test_log_in_list_run_and_log_out(noir, hosted):
    def cli(*arguments, **options):
        done = noir.cli(*arguments, env=address(hosted), **options)
        assert "0123456789" not in done.stdout + done.stderr
        return done

    keys = noir.home.data / "auth.json"
    assert "auth login" in cli("models").stderr
    refused = cli("auth", "login", "anthropic", input="sk-wrong-0123456789")
    assert refused.returncode == 2 and "not stored" in refused.stderr and not keys.exists()

    assert "anthropic/claude-sonnet-5-6" in cli("auth", "login", "Anthropic", input=f"\ufeff{KEY}\r\n").stdout
    assert stat.S_IMODE(keys.stat().st_mode) == 0o600
    assert cli("auth", "list").stdout.split()[0] == "anthropic"
    starred = [line.split()[:5] for line in cli("models", "Sonnet").stdout.splitlines() if line.startswith("*")]
    assert starred == [["*", "anthropic/claude-sonnet-5-6", "1,000,000", "2,", "10"]]
    hosted.script += [Answer("Hello.")] * 2  # one may go to the title
    assert cli("run", "Hi").stdout.strip() == "Hello."

    assert cli("auth", "logout", "anthropic").returncode == 0 and KEY not in keys.read_text()
    assert KEY not in noir.home.log()


def test_a_key_with_a_stray_character_is_a_mistake_in_the_setup(noir, hosted):
    done = noir.cli("run", "Hi", env=address(hosted) | {"ANTHROPIC_API_KEY": f"{KEY}\u200b"})
    assert done.returncode == 2 and "ANTHROPIC_API_KEY" in done.stderr and KEY not in done.stderr
    assert not hosted.requests


def test_in_a_terminal_the_provider_is_asked_for_and_the_key_is_hidden(noir, hosted):
    ours, theirs = pty.openpty()
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = noir.spawn("auth", "login", env=address(hosted), start_new_session=True, **terminal)
    os.close(theirs)
    shown = b""
    for prompt, answer in ((b"Provider:", "1\n"), (b"API key for Anthropic:", f"{KEY}\n"), (b"the rest.", "")):
        while prompt not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, answer.encode())
    assert process.wait(30) == 0 and KEY.encode() not in shown
    os.close(ours)


def test_the_routes_behind_connect(noir, hosted):
    def call(method, path, **body):
        return noir.api.call(method, f"/api/{path}", body or None, noir.location)

    assert (call("GET", "model"), call("GET", "model/default")) == ([], None)
    for path, key, status in (("anthropic", "two words", 400), ("anthropic", " ", 400), ("nobody", KEY, 400)):
        with pytest.raises(ApiError) as caught:
            call("PUT", f"provider/{path}/key", key=key)
        assert caught.value.status == status and not hosted.requests
    assert call("PUT", "provider/anthropic/key", key="unchecked", check=False)["checked"] is False
    assert call("PUT", "provider/anthropic/key", key=KEY)["checked"] is True
    hosted.answer = lambda request: as_json({}, 404)
    assert call("PUT", "provider/anthropic/key", key=KEY)["checked"] is False

    providers = call("GET", "provider")
    assert providers[0]["keySource"] == "stored" and KEY not in json.dumps(providers)
    haiku = next(model for model in call("GET", "model") if model["id"] == "claude-haiku-5-5")
    assert haiku["limit"] == {"context": 1_000_000, "output": 128_000} and {"id": "high"} in haiku["variants"]
    assert [cost.get("tier") for cost in haiku["cost"]] == [None, {"type": "context", "size": 100_000}]
    assert call("DELETE", "provider/anthropic/key")["keySource"] is None
    with pytest.raises(ApiError, match="No key is stored"):
        call("DELETE", "provider/anthropic/key")


def test_an_unknown_price_is_shown_as_unknown(noir):
    assert noir.cli("models").stdout.splitlines()[1].split() == ["*", "local/scripted", "1,000,000", "unknown"]


def test_a_turn_with_calls_a_retry_and_changes_of_vendor(noir, vendor):
    api = {"Chat": "openai-chat", "Responses": "openai-responses", "Messages": "anthropic"}
    noir.configure(
        f"""[providers.far]
        api = "{api.get(type(vendor).__name__, "gemini")}"
        base_url = "{vendor.url}"
        api_key = "{KEY}"
        models."{vendor.model}" = {{ context = 200000, cost = {{ input = 1, output = 1 }} }}"""
    )
    (noir.project / "p.txt").write_text("apples")
    chat = noir.chat()
    chat.turn(Call("read", path="p.txt"), Say("From the first model."))
    chat.post("model", model={"providerID": "far", "id": vendor.model})
    busy = as_json({"error": {"message": "Slow down"}}, 429, Retry_After="0")
    vendor.script += [Answer("Looking.", "Hm.", [("read", {"path": "p.txt"}), ("read", {"path": "q.txt"})]), busy]
    chat.turn()
    chat.turn(text="And again.")
    assert not vendor.rejections and len(vendor.requests) == 4
    assert [retry["attempt"] for retry in chat.events.of("session.retry.scheduled")] == [1]
    assert [state["status"] for state in chat.calls()] == ["completed", "completed", "error"]
    assert [step["cost"] for step in chat.messages("assistant")].count(pytest.approx(530e-6)) == 3
    stored = [block["native"] for step in chat.messages("assistant") for block in step["content"] if "native" in block]
    longest = max(json.dumps(stored).split('"'), key=len)
    assert longest in json.dumps(vendor.requests[-1].body)

    vendor.script.append(vendor.error(401, "Key revoked"))
    assert chat.turn(outcome="failed")["error"]["type"] == "provider.auth" and len(vendor.requests) == 5
