import json

import pytest

from noircode.testing import Call
from tests.extending import offered, said, trust, warnings, write
from tests.harness import wait_for

HEAD = "from pathlib import Path\nfrom pydantic import BaseModel\nfrom noircode.plugin import *\nplugin = Plugin()\n"
SHOUT = '''
class Words(BaseModel):
    text: str

@plugin.tool()
async def shout(input: Words, context: Context) -> str:
    """Say it loudly."""
    if input.text == "exit":
        raise SystemExit
    return input.text.upper() + "{}"
'''


def use(noir, *paths):
    noir.configure(f"plugins = {json.dumps([str(path) for path in paths])}")


def test_a_plugins_tool_asks_and_is_banned_while_planning(noir, tmp_path):
    use(noir, write(tmp_path / "loud/plugin.py", HEAD + SHOUT.format("!")).parent)
    chat = noir.chat()
    noir.model.play(Call("shout", text="hi"), Call("shout", text="exit"), Call("shout"))
    prompt = chat.prompt()
    assert (chat.asked()["action"], chat.asked()["metadata"]["input"]) == ("shout", {"text": "hi"})
    chat.reply(chat.asked(), "always")
    chat.wait(prompt)
    assert "shout" in offered(noir.model.requests[0])
    loud, exit, invalid = chat.results()
    assert chat.get("usage")["used"] > 0
    assert loud == "HI!" and "tried to end" in exit and "text: Field required" in invalid
    planning = noir.chat(agent="plan")
    planning.turn(Call("shout", text="hi"), "ok", auto=True)
    assert planning.calls()[0]["error"]["type"] == "permission.denied"


@pytest.mark.parametrize(
    "ending", ["return ToolResult('ok', {})", "raise ToolError('no', metadata={})", "context.progress({})"]
)
def test_metadata_that_cannot_be_stored_fails_its_call_alone(noir, tmp_path, ending):
    code = SHOUT.replace('return input.text.upper() + "{}"', ending.format("{'path': Path(input.text)}"))
    use(noir, write(tmp_path / "loud.py", HEAD + code))
    chat = noir.chat()
    chat.turn(Call("shout", text="hi"), "ok", auto=True)
    assert "not JSON serializable" in chat.results()[0]


def test_a_plugin_that_comes_or_changes_later_leaves_the_tool_list_alone(noir, tmp_path):
    chat = noir.chat()
    chat.turn("ok")
    write(tmp_path / "loud/parts.py", "END = '1'")
    use(
        noir, write(tmp_path / "loud/__init__.py", f"{HEAD}from .parts import END{SHOUT}".replace('"{}"', "END")).parent
    )
    call = Call("call_tool", name="shout", arguments={"text": "hi"})
    chat.turn(Call("find_tools", query="loudly"), call, "ok", auto=True)
    write(tmp_path / "loud/parts.py", "END = '2'")
    chat.turn(call, "ok", auto=True)
    found, first, second = chat.results()
    assert found.startswith("shout: Say it loudly.") and (first, second) == ("HI1", "HI2")
    assert "- plugins: shout" in said(noir.model.requests[1])
    assert len({str(request["tools"]) for request in noir.model.requests}) == 1


def test_broken_plugins_are_reported_and_the_rest_work(noir, tmp_path):
    sources = {
        "raises": f"{HEAD}plugin.policy('shell')\n1 / 0",
        "exits": "raise SystemExit(3)",
        "empty": "",
        "event": f"{HEAD}plugin.on('file.created')",
        "good": f"{HEAD}plugin.prompt('bad', lambda session: 1 / 0)\nplugin.prompt('good', lambda s: s['agent'] * 2)",
    }
    files = [write(tmp_path / f"{name}.py", text) for name, text in sources.items()]
    use(noir, *files, tmp_path / "absent", "noircode-no-such-package")
    causes = ["(raises.py, line 6)", "SystemExit", "plugin = Plugin()", "no event", "__init__.py", "no such package"]
    assert [cause in warning for cause, warning in zip(causes, warnings(noir), strict=True)] == [True] * 6
    chat = noir.chat()
    chat.turn(Call("shell", command="echo hi"), "ok", auto=True)
    assert chat.results()[0].strip() == "hi" and "buildbuild" in said(noir.model.requests[0])


def test_an_authors_slips_are_explained(noir, tmp_path):
    slips = {
        "with the brackets": SHOUT.replace("tool()", "tool"),
        "must be an `async def`": SHOUT.replace("tool()", "tool(check=lambda input, context: None)"),
        "name the events": "@plugin.on\nasync def listen(event): ...",
        "as in `@plugin.on(": "@plugin.on()\nasync def listen(event): ...",
    }
    loads = """
plugin.command("/hi", "Greets", "Say hi.")
plugin.provider("raises", lambda ref: 1 / 0)
plugin.provider("lacks", lambda ref: object())
"""
    use(noir, *(write(tmp_path / f"p{n}.py", HEAD + code) for n, code in enumerate([*slips.values(), loads])))
    assert [advice in warning for advice, warning in zip(slips, warnings(noir), strict=True)] == [True] * 4
    assert [command["name"] for command in noir.api.get("/api/command", noir.location)] == ["init", "review", "hi"]
    for provider, cause in (("raises", "ZeroDivisionError"), ("lacks", "info = ModelInfo(ref)")):
        done = noir.cli("run", "-m", f"{provider}/any", "hi")
        assert done.returncode == 2 and f"provides {provider}" in done.stderr and cause in done.stderr


def test_a_projects_plugin_and_mcp_server_run_only_once_trusted(noir):
    code = write(noir.project / "mine.py", f"{HEAD}Path(__file__).with_name('plugin-ran').touch()")
    write(noir.project / "noircode.toml", 'plugins = ["./mine.py"]')
    write(noir.project / ".mcp.json", '{"mcpServers": {"x": {"command": "touch", "args": ["mcp-ran"]}}}')

    def markers():
        noir.chat().turn("ok", auto=True)
        noir.api.get("/api/mcp", noir.location | {"wait": 60})
        found = sorted(noir.project.glob("*-ran"))
        return [path.unlink() or path.name for path in found]

    assert noir.cli("run", "--auto", "hi").returncode == 0
    assert markers() == []
    trust(noir)
    assert markers() == ["mcp-ran", "plugin-ran"]
    write(code, code.read_text() + "  # changed")
    assert markers() == []


def test_a_late_import_in_a_projects_plugin_keeps_it_trusted(noir):
    write(noir.project / "loud/inner/parts.py", "END = '!'")
    late = SHOUT.replace("    if input", "    from .inner.parts import END\n    if input").replace('"{}"', "END")
    write(noir.project / "loud/__init__.py", HEAD + late)
    write(noir.project / "noircode.toml", 'plugins = ["./loud"]')
    trust(noir)
    chat = noir.chat()
    chat.turn(Call("shout", text="hi"), "ok", auto=True)
    assert chat.results() == ["HI!"] and not warnings(noir) and not list(noir.project.rglob("*.pyc"))


def test_a_package_adds_a_provider_and_sees_only_its_folders_events(own_noir, tmp_path):
    noir, log = own_noir, tmp_path / "events"
    source = f"""{HEAD}
class Echo:
    def __init__(self, ref):
        self.info = ModelInfo(ref)

    async def stream(self, request):
        yield Text(0, "echo " + request.history[-1].content[0]["text"])
        yield Finish("stop", count_tokens())

plugin.provider("echo", Echo)

@plugin.on("session.created", "session.execution.started", "session.text.ended")
async def note(event):
    with open({str(log)!r}, "a") as file:
        print(event["data"].pop("text", event["type"]), file=file)
    raise RuntimeError
"""
    write(tmp_path / "site/echo_plugin.py", source)
    write(noir.project / "noircode.toml", 'plugins = ["echo-plugin"]')
    noir.home.start(PYTHONPATH=str(tmp_path / "site"))
    trust(noir)
    chat = noir.chat(model={"providerID": "echo", "id": "any"})
    noir.chat(tmp_path / "site").turn("elsewhere")
    chat.turn(text="one")
    assert chat.messages("assistant")[0]["content"][0]["text"] == "echo one"
    noir.home.stop()
    noir.home.start(PYTHONPATH=str(tmp_path / "site"))
    chat.prompt("two")
    wait_for(lambda: "two" in log.read_text())
    started = "session.execution.started"
    assert log.read_text().splitlines() == ["session.created", started, "echo one", started, "echo two"]
