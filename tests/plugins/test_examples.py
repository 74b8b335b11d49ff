import json
from pathlib import Path

from noircode.testing import Call
from tests.extending import offered, said, warnings, write
from tests.harness import wait_for

EXAMPLES = Path(__file__).parents[2] / "plugins"


def test_outline_shows_definitions_under_the_read_rules(noir, tmp_path):
    noir.configure(f'plugins = ["{EXAMPLES / "outline"}"]')
    write(noir.project / "a.py", "class A:\n    def b(self, c=1):\n        pass\nif A:\n    async def d(): ...\n")
    write(noir.project / "bad.py", "def (")
    paths = ["a.py", "bad.py", str(write(tmp_path / "outside.py", "def hidden(): ..."))]
    chat = noir.chat(agent="mapper")
    noir.model.play([Call("outline", path=path) for path in paths])
    chat.wait(chat.post("command", name="tour", text="a.py", options={"unattended": True})["id"])
    good, bad, outside = chat.results()
    assert good == "class A  # 1-3\n  def b(self, c=1)  # 2-3\ndef d()  # 5-5"
    assert bad.startswith("bad.py, line 1") and "needs approval" in outside
    request = noir.model.requests[0]
    assert "Outline a.py" in said(request) and "use `outline`" in said(request)
    assert "outline" in offered(request) and "shell" not in offered(request) and not warnings(noir)


def test_audit_logs_commands_and_denies_publishing(noir):
    noir.configure(f'plugins = ["{EXAMPLES / "audit"}"]')
    chat, log = noir.chat(), noir.home.path / ".noircode-audit.jsonl"
    chat.turn(Call("shell", command="git push"), Call("shell", command="exit 3"), "ok", auto=True)
    assert chat.calls()[0]["error"]["type"] == "permission.denied"
    entry = json.loads(wait_for(lambda: log.exists() and log.read_text()))
    assert (entry["session"], entry["command"], entry["exit"]) == (chat.id, "exit 3", 3)
    assert log.stat().st_mode & 0o077 == 0
