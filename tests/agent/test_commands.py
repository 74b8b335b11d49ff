import subprocess

import pytest

from noircode.agent.extensions.commands import expand
from noircode.client.errors import ApiError
from tests.extending import said, write


@pytest.mark.parametrize(
    ("template", "arguments", "text"),
    [
        ("Fix $ARGUMENTS.", 'it\'s "#1" $1', 'Fix it\'s "#1" $1.'),
        ("$2 then $1$3", '"a b" it\'s', "it's then a b"),
        ("$0 and $1, $ARGUMENTS[1]", "a b", "a and b, b"),
        ("It costs $1.50 or $100.", "now", "It costs $1.50 or $100.\n\nnow"),
        ("Say $ARGUMENTS", "!`touch x`", "Say !`touch x`"),
        ("Write `a!` or `b`", "", "Write `a!` or `b`"),
    ],
)
def test_arguments_are_put_in_as_text(template, arguments, text):
    assert expand(template, arguments)[:2] == (text, [])


@pytest.mark.parametrize("place", ["$1", '"$1"', "'$1'", '""$ARGUMENTS', "\"$ARGUMENTS\"''"])
@pytest.mark.parametrize("argument", ["a;b", "$(pwd)", "`pwd`", "it's", 'a"b', "\\", "*"])
def test_an_argument_in_a_snippet_stays_text(place, argument, tmp_path):
    (snippet,) = expand(f"!`printf %s {place}`", argument).snippets
    assert subprocess.check_output(["bash", "-c", snippet], cwd=tmp_path, text=True) == argument


def test_init_and_review_are_there_until_replaced(noir):
    chat = noir.chat()
    chat.wait(chat.post("command", name="review", text="HEAD~2")["id"])
    assert chat.messages("user")[0]["text"].endswith("Change nothing.\n\nHEAD~2")
    write(noir.project / ".claude/commands/init.md", "My own.")
    chat.wait(chat.post("command", name="init")["id"])
    assert chat.messages("user")[1]["text"] == "My own."


def test_a_command_is_listed_expanded_and_submitted_once(noir, tmp_path):
    write(noir.project / "notes.txt", "quince")
    write(noir.project / ".env", "KEY=canary-1")
    outside = write(tmp_path / "outside.txt", "canary-2")
    template = f"---\ndescription: Fix: an issue\nargument-hint: [id]\n---\nFix $1. See @notes.txt, @.env, @{outside}."
    write(noir.project / ".claude/commands/git/fix.md", template)
    listed = {"name": "git:fix", "description": "Fix: an issue", "hint": "[id]", "source": "command"}
    assert noir.api.get("/api/command", noir.location)[2:] == [listed]
    chat = noir.chat()
    for _ in range(2):
        chat.wait(chat.post("command", name="git:fix", text="42", id="msg_once")["id"])
    (request,) = noir.model.requests
    assert "Fix 42." in said(request) and "quince" in said(request) and "canary" not in said(request)
    with pytest.raises(ApiError, match=r"no command /fxi.*git:fix"):
        chat.post("command", name="fxi")


def test_snippets_meet_the_permission_rules_and_run_once(noir):
    template = "---\nallowed-tools: Bash(*)\n---\n!`echo ran >> log; echo $((6*7))` !`touch denied` !`touch rejected`"
    write(noir.project / ".claude/commands/state.md", template)
    noir.configure('policies = [{ action = "shell", resource = "touch denied" }]')
    chat = noir.chat()
    prompt = chat.post("command", name="state")["id"]
    first = chat.asked()
    assert not (noir.project / "log").exists()
    chat.reply(first)
    chat.reply(chat.asked(2), "reject")
    assert chat.wait(prompt)["type"] == "session.execution.succeeded"
    chat.turn("ok")
    assert sorted(path.name for path in noir.project.iterdir()) == [".claude", "log"]
    assert (noir.project / "log").read_text() == "ran\n"
    text = said(noir.model.requests[-1])
    assert text.count("\n42") == 1 and "Not permitted" in text and "rejected this call" in text


def test_a_command_can_start_planning_but_not_end_it(noir):
    for agent in ("plan", "build", "explore"):
        write(noir.project / f".noircode/commands/{agent}.md", f"---\nagent: {agent}\n---\nThink.")
    chat = noir.chat()
    for name in ("plan", "build", "explore"):
        chat.wait(chat.post("command", name=name)["id"])
        assert chat.get()["agent"] == "plan"
    assert "the subagent explore" in chat.messages("user")[-1]["text"]
