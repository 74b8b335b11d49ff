"""A team drives NoirCode from a channel."""

import re
from contextlib import AsyncExitStack

import httpx
import pytest

from noircode.config.schema import Config
from noircode.config.section import ConfigError
from noircode.server.channel_settings import bind
from noircode.server.channels import open_channels
from noircode.testing import Call
from tests.channels.fakes import SECRET, TOKEN, Provider, signed_slack, slack_mention
from tests.harness import Chat, wait_for
from tests.postgres import free_port

TABLE = {"type": "slack", "project": "/shop", "senders": ["UANN"], "secret": SECRET, "token": TOKEN}


@pytest.fixture
def slack(own_noir):
    """A stand-in for Slack, bound to the project. `say` mentions the bot in one thread."""

    def say(text, ts, **fields):
        body, headers = signed_slack(slack_mention(text, ts, thread_ts="1.0", **fields))
        return slack.client.post("/team", content=body, headers=headers).json()["accepted"]

    port = free_port()
    with Provider() as slack, httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as slack.client:
        own_noir.configure(
            f'[channels.team]\ntype = "slack"\nproject = "{own_noir.project}"\nsenders = ["UANN"]\nport = {port}\n'
            f'secret = "{SECRET}"\ntoken_env = "BOT"\napi_url = "{slack.url}"\n'
        )
        own_noir.home.start(BOT=TOKEN)
        slack.say = say
        yield slack
    assert "Traceback" not in own_noir.home.log()


def posted(slack, count):
    return wait_for(lambda: slack.texts()[count - 1 :])[0]


def request_id(text):
    return re.search(r"(per|frm)_\w+", text)[0]


def test_a_thread_is_a_session_that_listed_people_prompt_and_approve(own_noir, slack):
    noir = own_noir
    noir.model.play(Call("shell", command='touch made; echo "[$BOT]"'), "Made.")
    assert not slack.say("rm everything", "1.1", user="UEVE")
    assert slack.say("make it", "1.2") and slack.say("make it", "1.2")
    request = posted(slack, 1)
    assert "touch made" in request and not slack.say(f"approve {request_id(request)}", "1.3", user="UEVE")
    assert slack.client.get("/api/session").status_code == 404 and not (noir.project / "made").exists()

    slack.troubles.append((200, {}, {"ok": False, "error": "not_in_channel"}))
    slack.say(f"approve {request_id(request)}", "1.4")
    wait_for(lambda: "is dead" in noir.home.log())
    dead = wait_for(lambda: noir.cli("worker", "dead").stdout)
    noir.home.stop()
    assert "not_in_channel" in dead and "\trun_" in dead
    assert noir.cli("worker", "retry", dead.split()[0]).returncode == 0
    noir.home.start(BOT=TOKEN)
    assert posted(slack, 2) == "Made." and (noir.project / "made").exists()

    [session] = noir.api.get("/api/session")
    chat = Chat(noir, session["id"])
    assert session["title"] == "team: make it" and [m["text"] for m in chat.messages("user")] == ["make it"]
    assert chat.results()[0].strip() == "[]", "commands do not get the bot's token"


def test_the_contents_of_a_file_that_awaits_approval_stay_out_of_the_thread(own_noir, slack):
    (own_noir.project / ".env").write_text("PASSWORD=correct-horse-battery\nMODE=a\n")
    own_noir.model.play(Call("edit", path=".env", old="MODE=a", new="MODE=b"), "Done.")
    slack.say("switch modes", "1.1")
    count = 1
    while (text := posted(slack, count)) != "Done.":
        assert ".env" in text and "horse" not in text
        slack.say(f"approve {request_id(text)}", f"2.{count}")
        count += 1
    assert "MODE=b" in (own_noir.project / ".env").read_text()


def test_questions_and_a_subagent_s_requests_are_answered_in_the_thread(own_noir, slack):
    own_noir.model.play(
        Call("question", questions=[{"question": "Which name?"}]),
        Call("subagent", agent="general", description="Make it", prompt="Make it."),
        Call("shell", command="touch made"),
        "The subagent's report.",
        "All done.",
    )
    slack.say("make something", "1.1")
    assert "Which name?" in posted(slack, 1)
    slack.say(f"answer {request_id(posted(slack, 1))} zebra", "1.2")
    slack.say(f"approve {request_id(posted(slack, 2))}", "1.3")
    assert posted(slack, 3) == "All done." and (own_noir.project / "made").exists()
    assert "zebra" in own_noir.model.requests[1]["messages"][-1]["content"]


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


@pytest.mark.anyio
async def test_a_mistyped_project_is_refused_before_anything_listens(tmp_path):
    config = Config(channels={"team": TABLE | {"project": str(tmp_path / "shpo")}})
    with pytest.raises(ConfigError, match=r"channels\.team: `project` is not a folder: .*shpo"):
        await open_channels(config, None, AsyncExitStack())
