"""A team drives NoirCode from a channel."""

import re

import httpx
import pytest

from noircode.config.section import ConfigError
from noircode.server.channel_settings import bind
from noircode.testing import Call
from tests.channels.fakes import SECRET, TOKEN, Provider, signed_slack, slack_mention
from tests.harness import Chat, wait_for
from tests.postgres import free_port

TABLE = {"type": "slack", "project": "/work", "senders": ["UANN"], "secret": SECRET, "token": TOKEN}


def test_a_thread_is_a_session_that_listed_people_prompt_and_approve(own_noir):
    noir, port = own_noir, free_port()

    def say(text, ts, **fields):
        body, headers = signed_slack(slack_mention(text, ts, thread_ts="1.0", **fields))
        return client.post("/team", content=body, headers=headers).json()["accepted"]

    with Provider() as slack, httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        noir.configure(
            f'[channels.team]\ntype = "slack"\nproject = "{noir.project}"\nsenders = ["UANN"]\nport = {port}\n'
            f'secret = "{SECRET}"\ntoken_env = "BOT"\napi_url = "{slack.url}"\n'
        )
        noir.home.start(BOT=TOKEN)
        noir.model.play(Call("shell", command='touch made; echo "[$BOT]"'), "Made.", "Later.")
        assert not say("rm everything", "1.1", user="UEVE")
        assert say("make it", "1.2") and say("make it", "1.2")
        [request] = wait_for(slack.texts)
        id = re.search(r"per_\w+", request)[0]
        assert "touch made" in request and not say(f"approve {id}", "1.3", user="UEVE")
        assert client.get("/api/session").status_code == 404

        noir.home.stop()
        noir.home.start(BOT=TOKEN)
        assert not (noir.project / "made").exists()
        slack.troubles.append((200, {}, {"ok": False, "error": "not_in_channel"}))
        say(f"approve {id}", "1.4")
        dead = wait_for(lambda: "is dead" in noir.home.log()) and wait_for(lambda: noir.cli("worker", "dead").stdout)
        assert "not_in_channel" in dead and noir.cli("worker", "retry", dead.split()[0]).returncode == 0
        say("more", "1.5")
        wait_for(lambda: len(slack.posts) == 3)
        assert slack.texts()[1:] == ["Made.", "Later."] and (noir.project / "made").exists()

    [session] = noir.api.get("/api/session")
    chat = Chat(noir, session["id"])
    assert session["title"] == "team: make it" and [m["text"] for m in chat.messages("user")] == ["make it", "more"]
    assert chat.results()[0].strip() == "[]", "commands do not get the bot's token"
    assert "Traceback" not in noir.home.log()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"senders": []}, "senders"),
        ({"senders": None}, "senders"),
        ({"type": "irc"}, "type"),
        ({"project": "relative"}, "absolute"),
        ({"token": None}, "either `token` or `token_env`"),
        ({"token": None, "token_env": "NOIR_TEST_UNSET"}, "NOIR_TEST_UNSET is not set"),
        ({"reply_url": "http://127.0.0.1/"}, "no `reply_url`"),
        ({"aprovers": ["UANN"]}, "aprovers"),
    ],
)
def test_a_wrong_table_names_its_file_and_key(change, message):
    with pytest.raises(ConfigError, match=rf"noircode\.toml: channels\.team: .*{message}") as refused:
        bind("team", {key: value for key, value in (TABLE | change).items() if value is not None})
    assert SECRET not in str(refused.value)
