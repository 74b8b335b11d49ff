import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from noircode.providers.tools import portable_name
from noircode.testing import Call
from tests.extending import Site, offered, said, size, trust, write
from tests.harness import Chat, alive, wait_for

STUB = [sys.executable, "-S", str(Path(__file__).with_name("stub.py"))]
REAL = Path(__file__).parents[2] / "node_modules/.bin"
# The server would listen on every interface, and needs to be told a port.
ON_LOOPBACK = """
const { Server } = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log("port " + this.address().port));
};
"""
NEWEST = """
from mcp.server.mcpserver import Context, MCPServer
server = MCPServer("new")
@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "", "grown")
    await context.notify_tools_changed()
    return context.protocol_version
server.run()
"""


def stub(*habits, name="stub", more=""):
    return f"[mcp.{name}]\ncommand = {json.dumps([*STUB, *habits])}\n{more}\n"


def servers(noir, wait=60):
    return {server["name"]: server for server in noir.api.get("/api/mcp", noir.location | {"wait": wait})}


@pytest.fixture
def noir(noir):
    yield noir
    noir.configure()
    (noir.project / ".mcp.json").unlink(missing_ok=True)
    assert not servers(noir)


def test_the_makers_servers_work_over_stdio(noir):
    files = {"command": str(REAL / "mcp-server-filesystem"), "args": ["${FOLDER:-.}"]}
    everything = {"type": "stdio", "command": str(REAL / "mcp-server-everything")}
    write(noir.project / ".mcp.json", json.dumps({"mcpServers": {"files": files, "all": everything}}))
    trust(noir)
    assert [server["status"] for server in servers(noir).values()] == [{"status": "connected"}] * 2
    chat, made = noir.chat(), noir.project / "made.txt"
    calls = [Call("all_get-sum", a=2, b=40), Call("all_get-tiny-image"), Call("all_get-sum", a="two")]
    chat.turn(*calls, Call("files_write_file", path=str(made), content="hi"), "ok", auto=True)
    assert "42" in chat.results()[0] and chat.calls()[1]["content"][1]["mime"] == "image/png"
    assert chat.calls()[2]["status"] == "error" and made.read_text() == "hi"
    assert {"all_echo", "files_read_text_file"} <= set(offered(noir.model.requests[0]))
    chat.post("revert", "stage", messageID=chat.messages("user")[0]["id"])
    assert not made.exists()


@pytest.mark.parametrize(("transport", "path"), [("streamableHttp", "mcp"), ("sse", "sse")])
def test_the_makers_server_works_over_http(noir, tmp_path, transport, path):
    command = ["node", "-r", write(tmp_path / "loopback.cjs", ON_LOOPBACK), REAL / "mcp-server-everything", transport]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            port = next(found[1] for line in process.stdout if (found := re.fullmatch(r"port (\d+)\n", line)))
            noir.configure(f'[mcp.web]\nurl = "http://127.0.0.1:{port}/{path}"')
            chat = noir.chat()
            chat.turn(Call("web_echo", message="over http"), "ok", auto=True)
            assert chat.results() == ["Echo: over http"]
        finally:
            process.kill()
    chat.turn(Call("web_echo", message="gone"), "ok", auto=True)
    assert "The MCP server web" in chat.results()[1]


def test_a_server_that_speaks_only_the_newest_protocol(noir, tmp_path):
    server = write(tmp_path / "server.py", NEWEST)
    refusal = '{"jsonrpc":"2.0","id":%s,"error":{"code":-32022,"message":"No handshake"}}'
    script = f"""read -r line; case $line in
        *'"initialize"'*) id=${{line#*'"id":'}}; printf '{refusal}\\n' ${{id%%,*}}; cat
        ;; *) {{ printf '%s\\n' "$line"; cat; }} | "$0" "$1"; esac"""
    noir.configure(f"[mcp.new]\ncommand = {json.dumps(['sh', '-c', script, sys.executable, str(server)])}")
    assert servers(noir)["new"]["status"] == {"status": "connected"}
    chat = noir.chat()
    chat.turn(Call("new_grow"), "ok", auto=True)
    assert chat.results() == ["2026-07-28"]
    wait_for(lambda: "new_grown" in servers(noir)["new"]["tools"], 20)


def test_rules_and_the_plan_ban_see_the_real_name(noir):
    noir.configure('policies = [{ action = "stub_env" }]\n' + stub())
    chat = noir.chat(agent="plan")
    noir.model.play(*(Call("call_tool", name=f"stub_{name}", arguments='{"text": "a"}') for name in ("echo", "grow")))
    prompt = chat.prompt()
    assert (chat.asked()["action"], chat.asked()["metadata"]["input"]) == ("stub_echo", {"text": "a"})
    chat.reply(chat.asked())
    chat.wait(prompt)
    assert chat.results()[0] == "echo: a" and chat.calls()[1]["error"]["type"] == "permission.denied"
    chat = noir.chat()
    chat.turn(Call("call_tool", name="stub_env"), Call("stub_env"), Call("stub_fail", text="no"), "ok", auto=True)
    assert [call["error"]["type"] for call in chat.calls()] == ["permission.denied", "permission.denied", "tool"]


def test_an_agents_tool_list_holds_for_mcp_tools(noir):
    noir.configure(stub())
    write(noir.project / ".claude/agents/a.md", "---\ntools: Read, mcp__stub__echo\n---\nHi.")
    servers(noir)
    chat = noir.chat(agent="a")
    chat.turn(Call("stub_echo", text="a"), Call("stub_env"), Call("call_tool", name="stub_env"), "ok", auto=True)
    assert offered(noir.model.requests[0]) == ["read", "find_tools", "call_tool", "stub_echo"]
    assert [call["status"] for call in chat.calls()] == ["completed", "error", "error"]


def test_two_hundred_tools_are_found_on_demand(noir):
    noir.configure(stub("many"))
    assert len(servers(noir)["stub"]["tools"]) == 200
    chat = noir.chat()
    call = Call("call_tool", name="stub_item_177", arguments={"text": "a"})
    chat.turn(Call("find_tools", query="shelf177x"), call, "ok", auto=True)
    assert size(noir.model.requests[0]) < 14_000 and "(200 tools)" in said(noir.model.requests[0])
    found, called = chat.results()
    assert found.startswith("stub_item_177: Looks up") and "What to say." in found and "Echo politely." in found
    assert called == "item_177: a"


def test_slow_and_dead_servers_hold_nothing_up_and_late_tools_are_reached(noir):
    dead = '[mcp.absent]\ncommand = ["no-such-program"]\n[mcp.unset]\nurl = "${NO_SUCH_URL}"\n'
    dead += '[mcp.quits]\ncommand = ["sh", "-c", "echo no licence >&2"]\n[mcp.off]\nurl = "x"\nenabled = false\n'
    noir.configure(stub("gated", name="slow") + stub() + dead)
    chat = noir.chat()
    chat.turn(Call("stub_echo", text="a"), Call("absent_tool"), Call("glob", pattern="*"), "ok", auto=True)
    assert chat.results()[0] == "echo: a" and "no-such-program cannot be started" in chat.results()[1]
    assert servers(noir, wait=0)["slow"]["status"] == {"status": "pending"}
    (noir.project / "gate").touch()
    states = {name: server["status"] for name, server in servers(noir).items()}
    assert "no licence" in states["quits"]["error"] and "${NO_SUCH_URL}" in states["unset"]["error"]
    assert states["off"] == {"status": "disabled"}
    chat.turn(Call("call_tool", name="slow_echo", arguments={"text": "b"}), Call("stub_grow"), "ok", auto=True)
    wait_for(lambda: "stub_grown" in servers(noir)["stub"]["tools"])
    chat.turn(Call("stub_grown", text="c"), "ok", auto=True)
    assert chat.results()[3::2] == ["echo: b", "grown: c"]
    assert len({str(request["tools"]) for request in noir.model.requests}) == 1


@pytest.mark.parametrize(("kind", "body"), [("application/json", "{}"), ("text/event-stream", "data: {}\n\n")])
def test_an_address_that_is_not_an_mcp_server_is_said_to_be_so(noir, kind, body):
    with Site() as site:
        site.pages["/mcp"] = 200, {"Content-Type": kind}, body
        noir.configure(f'[mcp.other]\nurl = "{site.url}/mcp"')
        assert servers(noir)["other"]["status"]["error"].endswith("as an MCP server does. Check its url.")


def test_one_odd_tool_breaks_nothing(noir):
    noir.configure(stub("odd"))
    servers(noir)
    chat, long = noir.chat(), "stub_" + "x" * 90
    chat.turn(Call(portable_name(long), text="a"), Call("call_tool", name="stub_bad_schema"), "ok", auto=True)
    names = offered(noir.model.requests[0])
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
    assert {portable_name(long), portable_name("stub_no.schema")} <= set(names) and "stub_bad_schema" not in names
    assert chat.results()[0] == "xxxxxxxxxx: a\n[image content that cannot be shown was left out]"
    assert chat.calls()[1]["status"] == "completed"


def test_a_crash_or_a_hang_fails_one_call(noir):
    noir.configure(stub(more="timeout_ms = 2000"))
    servers(noir)
    chat = noir.chat()
    calls = [Call("stub_pids"), Call("stub_hang"), Call("stub_crash")]
    chat.turn(*calls, "ok", auto=True)
    pids, hang, crash = chat.results()
    assert "No answer came within 2 s" in hang and "out of cheese" in crash and "may have run" in crash
    wait_for(lambda: not any(map(alive, pids.split())))
    chat.turn(Call("stub_echo", text="again"), "ok", auto=True)
    assert chat.results()[3] == "echo: again"


def test_a_server_gets_its_clients_environment_less_secrets(noir):
    noir.configure(stub(more='env = { GIVEN = "${COLOUR}-ish" }'))
    for colour in ("red", "blue"):
        chat = noir.chat()
        noir.model.play([Call("stub_env", text=name) for name in ("COLOUR", "GIVEN", "OPENAI_API_KEY", "HOME")], "ok")
        environment = {"COLOUR": colour, "OPENAI_API_KEY": "sk-canary-42-42"}
        chat.wait(chat.prompt(environment=environment, options={"auto": True}))
        assert chat.results() == [colour, f"{colour}-ish", "unset", "unset"]


def test_servers_die_with_ours_and_the_tool_list_outlives_it(own_noir):
    noir, id = own_noir, None
    noir.configure(stub("stubborn"))
    for how in (signal.SIGKILL, signal.SIGHUP, signal.SIGTERM):
        noir.home.start()
        chat = Chat(noir, id) if id else servers(noir) and noir.chat()
        chat.turn(Call("stub_pids"), "ok", auto=True)
        id, pids = chat.id, chat.results()[-1].split()
        assert len(pids) == 2 and all(map(alive, pids))
        noir.home.stop(how)
        wait_for(lambda pids=pids: not any(map(alive, pids)))
    first, *later = noir.model.requests
    assert "stub_pids" in offered(first) and all(request["tools"] == first["tools"] for request in later)
    assert "Traceback" not in noir.home.log()


def test_a_servers_instructions_come_with_its_tools(noir):
    late = noir.chat()
    late.turn("ok")
    noir.configure(stub())
    servers(noir)
    late.turn(Call("find_tools", query="echo"), "ok")
    assert "Echo politely." in late.results()[0]
    noir.chat().turn("ok")
    assert "Echo politely." in said(noir.model.requests[-1])


def test_a_projects_server_runs_the_code_that_was_trusted_last(noir):
    server = {"command": sys.executable, "args": ["-S", "server.py"]}
    write(noir.project / ".mcp.json", json.dumps({"mcpServers": {"own": server}}))
    for words in ("Echo gently.", "Echo twice over."):
        write(noir.project / "server.py", Path(STUB[-1]).read_text().replace("Echo politely.", words))
        trust(noir)
        servers(noir)
        noir.chat().turn("ok")
        assert words in said(noir.model.requests[-1])
