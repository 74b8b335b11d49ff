"""Questions, todos, subagents, jobs, MCP and the views of their tools."""

import threading

import pytest

from noircode.testing import Call, Say
from noircode.tui.commands.todos import current as todos_panel
from tests.extending import Site, as_json, write
from tests.harness import alive
from tests.pictures import PNG
from tests.tools.mcp.test_mcp import stub
from tests.tui.driving import piloted

pytestmark = pytest.mark.anyio
COLOUR = {"question": "Which colour?", "options": ["Red", "Green"]}
SIZES = {"question": "Which sizes?", "options": ["S", "M", "L"], "multiple": True}
ALL_KINDS = Call("question", questions=[COLOUR, SIZES, {"question": "Named what?"}])


def told(noir):
    return noir.model.requests[-1]["messages"][-1]["content"]


async def test_typing_never_answers_a_question_and_every_kind_can_be_answered(noir):
    noir.model.play(ALL_KINDS, "Noted.")
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.sees("Which colour?", "tab to answer")
        await tui.press("enter", "1", "y", "down")
        assert tui.ui.draft == "1y" and tui.ui.conversation.transcript.forms
        await tui.press("tab", "down", "enter", "space", "down", "down", "space", *"XL", "enter", "enter", *"Bo")
        await tui.sees("3/3  Named what?")
        await tui.press("escape", "tab", "enter", "enter", "b", "enter")  # What was filled in is still there.
        await tui.sees("Noted.", "→ Green", "→ S, L, XL", "→ Bob")
        assert "Which sizes?\n→ S, L, XL" in told(noir) and tui.ui.draft == "1y"


async def test_all_of_a_long_question_can_be_read(noir):
    noir.model.play(Call("question", questions=[{**COLOUR, "question": "Well,\nFirst line\n" + "more\n" * 25}]))
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.sees("tab to answer")
        await tui.press("tab")
        await tui.sees("pageup for the start", "› Red")
        await tui.press("pageup")
        await tui.sees("│ First line")


async def test_a_question_closes_when_it_is_answered_elsewhere_and_can_be_declined(noir):
    chat = noir.chat()
    noir.model.play(Call("question", questions=[COLOUR]), Call("question", questions=[SIZES]), "Noted.")
    chat.prompt()
    form = chat.events.wait("form.created")["form"]
    async with piloted(noir, session=chat.id) as tui:
        await tui.sees("Red · Green")
        await tui.press("tab")
        await tui.sees("write your own")
        chat.post("form", form["id"], "reply", answer={"q1": "Red"})
        await tui.sees("S · M · L")
        assert not tui.ui.dialog
        await tui.press("tab", "ctrl+x")
        await tui.sees("Noted.", "chose not to answer")


def test_a_question_survives_a_restart_and_is_answered_in_plain_lines(own_noir, terminal):
    own_noir.home.start()
    chat = own_noir.chat()
    own_noir.model.play(Call("todo", items=[{"content": "Ask first"}]), ALL_KINDS, "Noted.")
    chat.prompt()
    chat.events.wait("form.created")
    own_noir.home.kill()
    own_noir.home.start()
    plain = terminal(own_noir, "mini", "--plain", "-s", chat.id, size=(120, 60))
    plain.sees("Type /reply")
    for line, reply in (("/reply", "2. Green"), ("2", "3. L"), ("1, 3", "\nNamed what?"), ("7", "Noted.")):
        plain.send(line)
        plain.sees(reply)
    assert [line for line in told(own_noir).split("\n") if "→" in line] == ["→ Green", "→ S, L", "→ 7"]


async def test_a_subagent_can_ask_and_be_stepped_into_and_leaving_does_not_stop_it(noir):
    hold = threading.Event()
    task = Call("subagent", agent="general", description="Pick paint", prompt="The whole task.")
    noir.model.play(task, Call("question", questions=[COLOUR]), Say(["It is ", hold, "red."]), "All done.")
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.sees("general: Pick paint", "Question from a subagent")
        await tui.press("tab", "enter")
        await tui.loses("from a subagent")
        await tui.sees("↳ Pick paint", "1 call")
        await tui.send("/subagents")
        await tui.sees("● running")
        await tui.press("enter")
        await tui.sees("Inside a subagent", "The whole task.", "→ Red", "It is")
        await tui.press("escape")
        await tui.sees("▎ go")
        hold.set()
        await tui.sees("│ It is red.", "All done.")


async def test_todos_stay_in_view_until_they_are_done(noir):
    def todos(done):
        status = ["completed"] * done + ["in_progress"] + ["pending"] * 9
        return Call("todo", items=[{"content": f"Step {n}", "status": status[n]} for n in range(8)])

    hold = threading.Event()
    noir.model.play(todos(3), Say([hold], calls=[todos(8)]), "Done.")
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.sees("✓ Step 2", "→ Step 3", "□ Step 5", "3 of 8 done")
        assert "Step 7" not in tui.text
        await tui.send("/todos")
        await tui.sees("Step 0", "Step 7")
        await tui.press("escape")
        hold.set()
        await tui.sees("8 of 8 done", "Done.")
        assert "→" not in tui.text and "□" not in tui.text


async def test_a_todo_list_that_is_left_behind_gets_out_of_the_way(noir):
    noir.model.play(Call("todo", items=[{"content": "Some day", "status": "pending"}]))
    async with piloted(noir) as tui:
        for _ in range(3):
            await tui.turn()
        await tui.sees("□ Some day")
        await tui.turn()
        await tui.until(lambda: not todos_panel(tui.ui, 80))


async def test_a_job_is_listed_followed_and_stopped(noir):
    serve = "echo ready; until [ -e more ]; do sleep .05; done; echo later; sleep 100"
    noir.model.play(Call("shell", command=serve, background=True, timeout=0.1), "Started.")
    async with piloted(noir, auto=True) as tui:
        await tui.turn()
        await tui.sees("● 1 job")
        (job,) = await tui.ui.conversation.call("GET", "job")
        await tui.send("/jobs")
        await tui.sees("│ ready")
        write(noir.project / "more", "")
        await tui.sees("│ later")
        await tui.press("ctrl+x")
        await tui.sees("stopped")
        assert not alive(job["pid"]) and "● 1 job" not in tui.text
        await tui.press("escape")
        await tui.send("!(until [ -e end ]; do sleep .05; done) &")
        await tui.sees("● 1 job")
        write(noir.project / "end", "")
        await tui.loses("● 1 job")


async def test_servers_start_unasked_and_show_their_state_and_calls(noir):
    noir.configure(stub() + '[mcp.gone]\ncommand = ["no-such-server"]\n')
    async with piloted(noir, size=(100, 40), auto=True) as tui:
        await tui.sees("MCP: gone did not connect")
        await tui.send("/mcp")
        await tui.sees("● connected", "failed", "echo")
        await tui.press("down")
        await tui.sees("cannot be started")
        await tui.press("escape")
        echo = Call("call_tool", name="stub_echo", arguments={"text": "marco"})
        noir.model.play(Call("find_tools", query="echo"), echo, "Done.")
        await tui.turn()
        await tui.sees("✓ Tools  echo", "✓ stub_echo")
        await tui.press("ctrl+o")
        await tui.sees("marco")


async def test_the_other_tools_each_have_a_view(noir):
    write(noir.project / ".agents/skills/ship/SKILL.md", "---\ndescription: Cut a release\n---\nTag it.")
    (noir.project / "logo.png").write_bytes(PNG)
    with Site() as site:
        site.pages["/old"] = 302, {"Location": "/new"}, ""
        site.pages["/new"] = 200, {"Content-Type": "text/html"}, "<p>Moved <b>here</b></p>"
        site.pages["/search"] = as_json({"results": [{"title": "Quince [/b]", "url": "u", "content": "A fruit."}]})
        allow = 'permissions = [{ action = "web", resource = "127.0.0.1", effect = "allow" }]'
        noir.configure(f'{allow}\n[web]\nsearch = "searxng"\nurl = "{site.url}"')
        patch = "*** Begin Patch\n*** Add File: a\n+alpha\n*** Add File: b\n+beta\n*** End Patch"
        reads = [Call("read", path="logo.png"), Call("read", path=".")]
        webs = [Call("web", url=f"{site.url}/old"), Call("web", query="fruit")]
        noir.model.play([*reads, *webs, Call("skill", id="ship")], Call("patch", patch=patch), "Done.")
        async with piloted(noir, size=(160, 70)) as tui:
            await tui.type("/shi")
            await tui.sees("Cut a release")
            await tui.press("ctrl+c")
            await tui.turn()
            await tui.sees("logo.png  image", "2 entries", f"→ {site.url}/new", "1 result", "│ Quince [/b]", "+ beta")
            await tui.press("ctrl+o")
            await tui.sees("│ Moved here", "│ A fruit.", "ship/SKILL.md")
