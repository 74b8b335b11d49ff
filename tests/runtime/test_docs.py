"""The examples in the docs run as they are written."""

import re
import runpy
import subprocess
import sys
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from noircode.providers.chat import OpenAIChat
from noircode.runtime import Agent, sqlite_store
from noircode.server.channel_settings import bind
from noircode.testing import STORE_CHECKS, Call
from tests.channels.fakes import SECRET, Provider, signed_github, signed_webhook
from tests.harness import NOIRCODE, wait_for
from tests.postgres import free_port
from tests.runtime.kit import client_of, eventually, running

DOCS = "".join(
    (Path(__file__).parents[2] / f"docs/{page}.md").read_text() for page in ("runtime", "channels", "stores")
)
EXAMPLES = {code.split()[1]: code for code in re.findall(r"```python\n(.*?)```", DOCS, re.DOTALL)}
SECRETS = ("SLACK_SIGNING_SECRET", "SLACK_BOT_TOKEN", "GITHUB_WEBHOOK_SECRET", "GITHUB_TOKEN", "WEBHOOK_SECRET")


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    for name, code in EXAMPLES.items():
        (tmp_path / name).write_text(code)
    monkeypatch.chdir(tmp_path)
    for name in (*SECRETS, "CONSOLE_TOKEN"):
        monkeypatch.setenv(name, SECRET)


@contextmanager
def started(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(*arguments):
    done = subprocess.run([NOIRCODE, "worker", *arguments], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


def test_every_example_is_run_here():
    assert [name for name in EXAMPLES if f'"{name}"' not in Path(__file__).read_text()] == []


def test_the_first_example_is_served_and_then_finished_by_a_worker(model, monkeypatch):
    def listening():
        with suppress(httpx.ConnectError):
            return httpx.get(url, trust_env=False)

    port, module = free_port(), "app.py".removesuffix(".py")
    url = f"http://127.0.0.1:{port}/webhook"
    model.play(Call("refund", order="17", cents=9_000), "It is refunded.")
    with Provider() as receiver:
        env = {"MODEL": "m", "MODEL_URL": model.url, "REPLY_URL": f"{receiver.url}/replies", "AGENT_URL": url}
        for name, value in (env | {"no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        with started(sys.executable, "-m", "uvicorn", f"{module}:agent.fetch", "--port", str(port)) as server:
            wait_for(listening)
            runpy.run_path("send.py")
            id = wait_for(lambda: receiver.posts)[0]["data"]["request"]["id"]
            receiver.troubles.append((410, {}, {}))
            body, headers = signed_webhook(SECRET, "2", text=f"approve {id}", conversation="ticket-4", sender="manager")
            httpx.post(url, content=body, headers=headers)
            wait_for(lambda: len(receiver.attempts) == 2)
            server.terminate()
            assert server.stdout.read().count("Refunding 17") == 1
        job, kind, *_ = worker("dead", "--agent", "app:agent").stdout.split("\t")
        assert kind == "reply" and worker("retry", job, "--agent", "app:agent").returncode == 0
        with started(NOIRCODE, "worker", "app:agent") as process:
            wait_for(lambda: receiver.texts()[1:] == ["It is refunded."])
            process.terminate()
            assert process.wait() == 0


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["app"], 2, "MODULE:AGENT"),
        (["app:agent.fetch"], 2, "KeyError: 'MODEL' (app.py, line "),
        (["team:slack"], 2, "not an Agent"),
        (["retry", "nothing", "--agent", "team:agent"], 1, "Not a dead job: nothing"),
    ],
)
def test_the_worker_command_says_what_is_wrong(arguments, code, message, monkeypatch):
    monkeypatch.delenv("MODEL", raising=False)
    done = worker(*arguments)
    assert done.returncode == code and message in done.stderr


def test_the_handler_example(capsys):
    runpy.run_path("invoices.py")
    assert capsys.readouterr().out == "Invoice created for acme\nInvoice sent\n"


def test_the_pool_example(postgres, monkeypatch, capsys):
    monkeypatch.setenv("DATABASE_URL", postgres.url)
    runpy.run_path("pool.py")
    assert capsys.readouterr().out == "Got hello\n"


def test_the_suite_example():
    for check in STORE_CHECKS:
        runpy.run_path("test_store.py")["test_my_store"](check)


def test_the_config_example():
    table = tomllib.loads(re.search(r"```toml\n(\[channels.*?)```", DOCS, re.DOTALL)[1])["channels"]["team"]
    binding = bind("team", table)
    assert (binding.address, binding.channel.default_path) == (("127.0.0.1", 8787), "/team")


@pytest.mark.anyio
async def test_the_memory_and_capability_example(model):
    notes = runpy.run_path("notes.py")
    parts = {
        "memory": notes["LastAnswer"](),
        "capabilities": [notes["inventory"]],
        "connectors": {"warehouse": {"a": 3}},
    }
    model.play(Call("stock", name="a"), "Three.", "Yes.")
    async with running(model=OpenAIChat(model="m", base_url=model.url), **parts) as room:
        await room.say()
        await room.say()
        await room.heard(2)
    assert (
        model.requests[1]["messages"][-1]["content"] == "3" and "Three." in model.requests[2]["messages"][0]["content"]
    )


@pytest.mark.anyio
async def test_the_channel_examples(capsys):
    team, console = runpy.run_path("team.py"), runpy.run_path("console.py")["console"]
    body, headers = signed_github({}, "ping")  # nothing to reply to: these channels have the real addresses
    async with team["agent"], client_of(team["agent"].fetch) as client:
        assert (await client.post("/github", content=body, headers=headers)).json() == {"accepted": 0}
        assert (await client.post("/slack", content=body)).status_code == 401
    agent = Agent(store=sqlite_store(":memory:"), handler=team["greet"], channels=[console])
    async with agent, client_of(agent.fetch) as client:
        await client.post("/console", content="hi", headers={"x-token": SECRET, "x-id": "1"})
        assert (await eventually(lambda: capsys.readouterr().out)).startswith("Hello")
