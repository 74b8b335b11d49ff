import os

import pytest

from noircode.testing import Call
from tests.extending import offered, said, size, warnings, write

SKILL = "---\nname: {0}\ndescription: Use when: {0} is needed\n---\nThe marker is {1}.\n"


def skills(noir):
    return {skill["id"]: skill for skill in noir.api.get("/api/skill", noir.location)}


def test_only_the_description_is_sent_until_a_skill_is_used(noir):
    write(noir.project / ".claude/skills/pdf/SKILL.md", SKILL.format("pdf", "quince"))
    chat = noir.chat()
    chat.turn(Call("skill", id="pdf"), Call("skill", id="nope"), "ok")
    before, after, _ = noir.model.requests
    assert "pdf: Use when: pdf is needed" in said(before) and "quince" not in said(before)
    assert said(after).count("The marker is quince.") == 1
    assert after["messages"][: len(before["messages"])] == before["messages"]
    assert chat.events.of("session.skill.activated")[0]["text"] == "The marker is quince."
    assert "The skills are: pdf" in chat.results()[1]


def test_a_used_skill_stays_word_for_word_after_compaction(noir):
    write(noir.project / ".agents/skills/pdf/SKILL.md", SKILL.format("pdf", "quince"))
    noir.configure("[compaction]\nkeep_tokens = 0")
    noir.model.aside = "ok"
    chat = noir.chat()
    chat.turn(Call("skill", id="pdf"), "done", text="first task")
    chat.turn("done", text="second task")
    chat.wait(chat.post("compact")["id"])
    chat.turn("done", text="third task")
    last = noir.model.requests[-1]
    assert "first task" not in said(last)
    assert "The marker is quince." in last["messages"][0]["content"]


def test_changes_apply_without_a_restart(noir):
    chat = noir.chat()
    chat.turn("ok")
    file = write(noir.project / ".noircode/skills/pdf/SKILL.md", SKILL.format("pdf", "quince"))
    chat.turn(Call("skill", id="pdf"), "ok")
    write(file, SKILL.format("pdf", "medlar"))
    chat.turn("ok")
    assert "medlar" in said(noir.model.requests[-1])
    assert len({str(request["tools"]) for request in noir.model.requests}) == 1
    file.unlink()
    assert not skills(noir)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_skill_saved_on_windows_reads_the_same(noir, encoding):
    text = SKILL.format("pdf", "crème").replace("\n", "\r\n")
    write(noir.project / ".claude/skills/pdf/skill.md", text.encode(encoding))
    assert skills(noir)["pdf"]["content"] == "The marker is crème."
    assert skills(noir)["pdf"]["description"] == "Use when: pdf is needed"


def test_bad_files_are_named_and_skipped(noir):
    folder = noir.project / ".claude/skills"
    write(folder / "group/good/SKILL.md", "# Does good\nMore.")
    write(folder / "open/SKILL.md", "---\nname: open\n")
    write(folder / "binary/SKILL.md", b"\0\1\2")
    write(folder / "huge/SKILL.md", "a" * 2**21)
    (folder / "pipe").mkdir()
    os.mkfifo(folder / "pipe/SKILL.md")
    (folder / "loop").symlink_to(folder)
    assert {id: skill["description"] for id, skill in skills(noir).items()} == {"good": "Does good"}
    named = [warning.split("/SKILL.md is skipped")[0].rpartition("/")[2] for warning in warnings(noir)]
    assert named == ["binary", "huge", "open", "pipe"]


def test_a_link_does_not_leak_a_secret_or_an_outside_file(noir, tmp_path):
    secret, outside = write(noir.project / ".env", "KEY=canary-1"), write(tmp_path / "notes/SKILL.md", "canary-2")
    write(noir.project / "shared/fine/SKILL.md", "Fine")
    write(noir.project / ".claude/skills/a/other", "").with_name("SKILL.md").symlink_to(secret)
    (noir.project / ".claude/skills/b").symlink_to(outside.parent)
    (noir.project / ".claude/skills/fine").symlink_to("../../shared/fine")
    (noir.project / ".claude/commands").symlink_to(outside.parent)
    (noir.project / ".claude/agents").symlink_to(outside.parent)
    noir.chat().turn(Call("skill", id="a"), Call("skill", id="b"), "ok", auto=True)
    assert list(skills(noir)) == ["fine"] and len(warnings(noir)) == 4
    assert "canary" not in str([noir.model.requests, warnings(noir), noir.api.get("/api/command", noir.location)])


def test_rules_and_front_matter_keep_a_skill_from_the_model(noir):
    write(noir.project / ".claude/skills/a/SKILL.md", SKILL.format("a", "quince"))
    write(noir.project / ".claude/skills/b/SKILL.md", "---\ndisable-model-invocation: true\n---\nmedlar")
    noir.configure('permissions = [{ action = "skill", resource = "a", effect = "deny" }]')
    chat = noir.chat()
    chat.turn(Call("skill", id="a"), Call("skill", id="b"), "ok")
    assert [call["status"] for call in chat.calls()] == ["error", "error"]
    assert chat.wait(chat.post("command", name="a")["id"])["type"] == "session.execution.failed"
    assert "quince" not in str(noir.model.requests) and "medlar" not in str(noir.model.requests)
    chat.wait(chat.post("command", name="b", text="on this")["id"])
    assert "medlar" in said(noir.model.requests[-1]) and "on this" in said(noir.model.requests[-1])


def test_the_users_skills_load_and_the_projects_win(own_noir, tmp_path):
    noir, home = own_noir, own_noir.home.path
    write(home / ".claude/skills/both/SKILL.md", "User's")
    write(home / ".config/noircode/skills/mine/SKILL.md", "Mine")
    write(home / ".config/noircode/skills/mine/more.txt", "appendix")
    write(tmp_path / "dotfiles/linked/SKILL.md", "Linked")
    (home / ".agents").mkdir()
    (home / ".agents/skills").symlink_to(tmp_path / "dotfiles")
    write(noir.project / ".agents/skills/both/SKILL.md", "Project's")
    noir.home.start()
    contents = {id: skill["content"] for id, skill in skills(noir).items()}
    assert contents == {"both": "Project's", "mine": "Mine", "linked": "Linked"}
    chat = noir.chat()
    chat.turn(Call("read", path=str(home / ".config/noircode/skills/mine/more.txt")), "ok", unattended=True)
    assert "appendix" in chat.results()[0]


def test_the_first_request_is_small(noir):
    noir.chat().turn("ok")
    request = noir.model.requests[0]
    assert {"web", "skill", "patch", "subagent", "find_tools", "call_tool"} <= set(offered(request))
    assert size(request) < 11_000
