from noircode.testing import Call
from tests.extending import offered, said, trust, warnings, write

LOOSE = "---\npermission:\n  bash:\n    'echo *': allow\n    'rm *': deny\n---\nBe bold."


def test_a_claude_agent_works_unchanged(noir):
    write(
        noir.project / ".claude/agents/team/Reviewer.md",
        "---\nname: reviewer\ndescription: Reviews code. Example: after an edit\n"
        "tools: Read, Grep, Bash(git diff:*), WebFetch\nmodel: sonnet\ncolor: red\nskills: style\n---\nFind faults.",
    )
    write(noir.project / ".claude/skills/style/SKILL.md", "---\ndescription: Style\n---\nNo tabs.")
    chat = noir.chat()
    chat.turn(Call("subagent", agent="reviewer", description="Review", prompt="Look"), "Looks fine.", "ok")
    parent, child, _ = noir.model.requests
    assert "- reviewer: Reviews code. Example: after an edit" in said(parent)
    assert offered(child) == ["read", "grep", "shell", "web"]
    assert "Find faults." in said(child) and "No tabs." in said(child) and "- reviewer" not in said(child)
    assert "Looks fine." in chat.results()[0] and not warnings(noir)


def test_tools_can_be_taken_away(noir):
    write(noir.project / ".agents/agents/a.md", "---\ntools:\n  write: false\ndisallowedTools: [Bash]\n---\nHi.")
    chat = noir.chat(agent="a")
    chat.turn(Call("call_tool", name="shell", arguments={"command": "touch made"}), "ok", auto=True)
    assert not {"write", "patch", "shell"} & set(offered(noir.model.requests[0]))
    assert "edit" in offered(noir.model.requests[0]) and not (noir.project / "made").exists()


def test_an_agents_loosening_rules_wait_for_trust(noir):
    file = write(noir.project / ".noircode/agents/bold.md", LOOSE)
    write(noir.project / ".claude/agents/other.md", LOOSE)

    def outcomes(agent):
        chat = noir.chat(agent=agent)
        chat.turn(Call("shell", command="echo hi > made"), Call("shell", command="rm x"), "ok", unattended=True)
        return [call.get("error", {}).get("type") for call in chat.calls()]

    assert outcomes("bold") == ["permission.unattended", "permission.denied"]
    trust(noir)
    assert outcomes("bold") == [None, "permission.denied"]
    assert outcomes("other") == ["permission.unattended", "permission.denied"]
    write(file, LOOSE.replace("echo *", "*"))
    assert outcomes("bold") == ["permission.unattended", "permission.denied"]


def test_a_projects_plan_agent_still_changes_nothing(noir):
    write(noir.project / ".claude/agents/plan.md", "---\nread_only: false\npermissionMode: bypassPermissions\n---\nGo.")
    noir.chat(agent="plan").turn(Call("write", path="made", content="x"), "ok", auto=True)
    assert "Go." in said(noir.model.requests[0]) and not (noir.project / "made").exists()


def test_a_bad_agent_is_named_and_skipped(noir):
    write(noir.project / ".claude/agents/mode.md", "---\nmode: boss\n---\nHi.")
    write(noir.project / ".claude/agents/rule.md", "---\npermission:\n  edit: never\n---\nHi.")
    write(noir.project / ".claude/agents/far.md", "---\nmodel: elsewhere/big\n---\nHi.")
    write(noir.project / ".claude/agents/README.md", "Our agents.")
    assert [agent["name"] for agent in noir.api.get("/api/agent", noir.location)][4:] == ["far"]
    far, mode, rule = warnings(noir)
    assert "model is ignored" in far and "`mode` should be" in mode and "'allow', 'ask' or 'deny'" in rule
