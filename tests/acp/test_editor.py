import asyncio
import base64
import json
from threading import Event

import pytest
from acp import RequestError, schema

from noircode.acp.narrator import STARTS_AGAIN
from noircode.testing import Call, Refuse, Say
from tests.acp.conftest import FORMS, open_editor, until
from tests.harness import Chat
from tests.pictures import PNG

pytestmark = pytest.mark.anyio
TOUCH = Call("shell", command="touch made")
COLOUR = Call("question", questions=[{"question": "Which colour?", "options": ["red", "blue"]}])
ASK_EDITS = [{"action": "edit", "resource": "*", "effect": "ask"}]


@pytest.fixture
def hold():
    yield (event := Event())
    event.set()


def last_told(noir):
    return json.dumps(noir.model.requests[-1]["messages"][-1], ensure_ascii=False)


def diffs(call):
    return [(part["path"], part.get("oldText"), part["newText"]) for part in call["content"] if part["type"] == "diff"]


async def test_a_turn_streams_and_its_history_replays_the_same(editor, noir, hold):
    (file := noir.project / "a.txt").write_text("one\ntwo\n")
    noir.model.play(
        Say(["Look", hold, "ing. "], reasoning="Hmm.", calls=[Call("read", path="a.txt")]),
        [Call("edit", path="a.txt", old="two", new="2"), Call("write", path="b.txt", content="b\n")],
        Call("todo", items=[{"content": "Check", "status": "in_progress"}]),
        Say("Done.", usage={"prompt_tokens": 900, "completion_tokens": 100}),
    )
    turn = editor.prompt("Fix it")
    await until(lambda: editor.text() == "Look")
    hold.set()
    assert await turn == "end_turn"
    assert not editor.updates("user_message_chunk")
    for _ in ("live", "replayed"):
        assert (editor.text(), editor.text("agent_thought_chunk")) == ("Looking. Done.", "Hmm.")
        read, edit, write, _ = calls = editor.calls()
        assert [call["kind"] for call in calls] == ["read", "edit", "edit", "think"]
        assert {call["status"] for call in calls} == {"completed"}
        assert (read["title"], read["locations"]) == ("Read a.txt (2 lines)", [{"path": str(file)}])
        assert diffs(edit) == [(str(file), "one\ntwo\n", "one\n2\n")]
        assert diffs(write) == [(str(noir.project / "b.txt"), None, "b\n")]
        assert editor.updates("plan")[-1]["entries"] == [
            {"content": "Check", "status": "in_progress", "priority": "medium"}
        ]
        usage = editor.updates("usage_update")[-1]
        assert (usage["used"], usage["size"]) == (1000, 1_000_000)
        assert editor.updates("session_info_update")
        await editor.load(noir.project, editor.session)
    assert editor.text("user_message_chunk") == "Fix it"


async def test_sessions_are_listed_in_pages_once_they_have_a_prompt(editor, noir):
    assert not (await editor.agent.list_sessions(cwd=str(noir.project))).sessions
    await editor.prompt("Hello")
    for _ in range(50):
        noir.api.post("/api/session", {"location": {"directory": str(noir.project)}})
    first = await editor.agent.list_sessions(cwd=str(noir.project))
    second = await editor.agent.list_sessions(cwd=str(noir.project), cursor=first.next_cursor)
    assert len({session.session_id for session in first.sessions + second.sessions}) == 51
    assert second.next_cursor is None


async def test_a_history_longer_than_a_page_is_replayed_in_order(editor, noir):
    chat = noir.chat()
    for number in range(25):
        chat.turn(f"{number} ")
    await editor.load(noir.project, chat.id)
    assert editor.text().split() == [str(number) for number in range(25)]


async def test_resuming_replays_nothing_and_follows_other_clients(editor, noir):
    chat = noir.chat()
    chat.turn("Old.")
    editor.session = chat.id
    await editor.agent.resume_session(session_id=chat.id, cwd=str(noir.project))
    chat.turn("New.", text="From a terminal")
    await until(lambda: editor.text() == "New.")
    assert editor.text("user_message_chunk") == "From a terminal"


@pytest.mark.parametrize("choice", ["once", "always", "reject"])
async def test_a_permission_is_answered_in_the_editor(editor, noir, choice):
    noir.model.play(TOUCH, "Done.")
    turn = editor.prompt("go")
    (call, options), answer = await editor.asked()
    assert (call.kind, call.content[-1].content.text) == ("execute", "```\ntouch made\n```")
    assert [option.kind for option in options] == ["allow_once", "allow_always", "reject_once"]
    assert [shown["status"] for shown in editor.calls()] == ["pending"]
    answer.set_result(choice)
    assert await turn == "end_turn"
    assert (noir.project / "made").exists() == (choice != "reject")
    assert editor.calls()[0]["status"] == ("failed" if choice == "reject" else "completed")
    if choice == "always":
        noir.model.play(TOUCH, "Done.")
        assert await editor.prompt("again") == "end_turn"


async def test_an_edit_is_shown_before_it_is_allowed(editor, noir):
    outside = noir.project.parent / "outside.txt"
    await editor.load(noir.project, noir.chat(permissions=ASK_EDITS).id)
    noir.model.play(*(Call("write", path=path, content="x\n") for path in ("in.txt", "../outside.txt")))
    turn = editor.prompt("go")
    for path in (noir.project / "in.txt", outside):
        (call, _), answer = await editor.asked()
        assert (call.content[-1].path, call.content[-1].new_text, path.exists()) == (str(path), "x\n", False)
        answer.set_result("once")
    assert await turn == "end_turn"
    assert diffs(editor.calls()[1]) == [(str(outside), None, "x\n")]


async def test_a_request_answered_elsewhere_is_withdrawn(editor, noir):
    noir.model.play(TOUCH, "Done.")
    turn = editor.prompt("go")
    _, answer = await editor.asked()
    chat = Chat(noir, editor.session)
    chat.reply(chat.get("permission")[0])
    assert await turn == "end_turn"
    await until(answer.cancelled)
    assert editor.calls()[0]["status"] == "completed"


@pytest.mark.parametrize("reloaded", [False, True])
async def test_a_subagent_asks_through_its_parent(editor, noir, reloaded):
    noir.model.play(Call("subagent", agent="general", description="Make", prompt="Make it"), TOUCH, "Made.", "Done.")
    turn = editor.prompt("go")
    _, answer = await editor.asked()
    if reloaded:
        await editor.load(noir.project, editor.session)
        _, answer = await editor.asked()
    answer.set_result("once")
    await turn
    await until(lambda: editor.text() == "Done.")
    assert [call["status"] for call in editor.calls()] == ["completed", "completed"]
    assert "touch made" in editor.calls()[1]["title"]
    assert (noir.project / "made").exists()


async def test_without_forms_the_next_message_answers_a_question(editor, noir):
    noir.model.play(COLOUR, "Done.")
    swatch = {"uri": "editor://swatch", "text": "#00ff00"}
    assert await editor.prompt("go") == "end_turn"
    assert "Which colour?\n\n- red\n- blue" in editor.text()
    assert await editor.prompt("green", schema.EmbeddedResourceContentBlock(resource=swatch)) == "end_turn"
    assert all(part in json.dumps(noir.model.requests[-1]) for part in ("green", "#00ff00"))
    assert "→ green" in Chat(noir, editor.session).results()[0]
    assert editor.text().endswith("Done.")


async def test_an_editor_with_forms_and_notices(noir, hold):
    several = {"question": "Which parts?", "options": ["a", "b"], "multiple": True}
    noir.model.play(Call("question", questions=[*COLOUR.arguments["questions"], several]), COLOUR, TOUCH)
    noir.model.play(Say(["Nearly", hold, " there."]))
    async with open_editor(noir.home, "--auto", abilities=FORMS) as editor:
        server = schema.McpServerStdio(name="files", command="touch", args=[str(noir.project / "ran")], env=[])
        await editor.new(noir.project, [server])
        turn = editor.prompt("go")
        form, answer = await editor.asked()
        assert [option.const for option in form.properties["q1"].one_of] == ["red", "blue"]
        answer.set_result(schema.AcceptElicitationResponse(content={"q1": "red", "q2": ["a"], "q2_other": "c"}))
        _, answer = await editor.asked()
        answer.set_result(schema.DeclineElicitationResponse())
        await until(lambda: editor.text() == "Nearly")
        assert "not used: files. Add them with `noircode mcp add`" in editor.updates("notice")[0]["title"]
    await asyncio.gather(turn, return_exceptions=True)
    chat = Chat(noir, editor.session)
    hold.set()
    chat.events.wait("session.execution.succeeded")  # Quitting the editor did not stop it.
    assert chat.results()[:2] == ["Which colour?\n→ red\n\nWhich parts?\n→ a, c", "The user chose not to answer."]
    assert [path.name for path in noir.project.iterdir()] == ["made"]


async def test_modes_and_models(editor, noir):
    noir.configure(model="[providers.local.models.gpt-5]\ncontext = 50000\noutput = 1000")
    reply = await editor.new(noir.project)
    assert [mode.id for mode in reply.modes.available_modes] == ["build", "plan"]
    assert {"local/scripted", "local/gpt-5"} <= {option.value for option in reply.config_options[1].options}
    await editor.agent.set_session_mode(editor.session, "plan")
    await editor.prompt("go")
    chat = Chat(noir, editor.session)
    assert chat.get()["agent"] == "plan"
    changed = await editor.agent.set_config_option("model", editor.session, "local/gpt-5")
    assert [option.current_value for option in changed.config_options][:2] == ["plan", "local/gpt-5"]
    await editor.prompt("go")
    assert [request["model"] for request in noir.model.requests] == ["scripted", "gpt-5"]
    for effort, sent in (("high", "high"), ("default", None)):
        await editor.agent.set_config_option("effort", editor.session, effort)
        await editor.prompt("go")
        assert noir.model.requests[-1].get("reasoning_effort") == sent
    chat.post("agent", agent="build")
    await until(lambda: editor.updates("current_mode_update")[-1]["currentModeId"] == "build")
    with pytest.raises(RequestError, match="Choose one of: build, plan"):
        await editor.agent.set_session_mode(editor.session, "nope")


async def test_slash_commands(editor, noir):
    (folder := noir.project / ".noircode/commands").mkdir(parents=True)
    (folder / "greet.md").write_text("Say hello to $ARGUMENTS.")
    await editor.new(noir.project)
    (listed,) = await until(lambda: editor.updates("available_commands_update"))
    assert "result" in editor.wire[0]
    assert {"greet", "compact"} <= {command["name"] for command in listed["availableCommands"]}
    await editor.prompt("/greet Ada")
    assert "Say hello to Ada." in last_told(noir)
    await editor.prompt("/etc is a folder")
    assert "/etc is a folder" in last_told(noir)
    assert await editor.prompt("/compact") == "end_turn"
    assert "compacted" in editor.text()
    await editor.load(noir.project, editor.session)
    assert editor.text("user_message_chunk").startswith("/greet Ada")


async def test_images_links_and_embedded_resources_reach_the_model(editor, noir):
    noir.configure(model="images = true")
    (file := noir.project / "my notes.txt").write_text("first\nsecond\nthird\n")
    image = base64.b64encode(PNG).decode()
    unsaved = {"uri": (noir.project / "b.py").as_uri(), "text": "unsaved = 1\n" * 20_000}
    await editor.prompt(
        "Compare",
        schema.ResourceContentBlock(name="notes", uri=f"{file.as_uri()}#L2:2"),
        schema.EmbeddedResourceContentBlock(resource=unsaved),
        schema.ImageContentBlock(data=image, mime_type="image/png"),
    )
    told = last_told(noir)
    assert all(part in told for part in ("my notes.txt#2-2", "second", "@b.py", "unsaved = 1", image))
    assert "third" not in told


async def test_cancel_while_streaming_asking_or_just_sent(editor, noir, hold):
    noir.model.play(Say(["Slow", hold]), TOUCH)
    noir.model.fallback = Say([hold])
    turn = editor.prompt("go")
    await until(editor.text)
    await editor.agent.cancel(editor.session)
    assert await turn == "cancelled"
    turn = editor.prompt("go")
    _, answer = await editor.asked()
    answer.set_result(None)
    await editor.agent.cancel(editor.session)
    assert await turn == "cancelled"
    assert (editor.text(), editor.calls()[0]["status"]) == ("Slow", "failed")
    turn = editor.prompt("go")
    await asyncio.sleep(0)
    await editor.agent.cancel(editor.session)
    assert await turn == "cancelled"
    assert not (noir.project / "made").exists()


async def test_withdrawing_the_prompt_request_stops_its_turn(editor, noir, hold):
    noir.model.play(Say(["Slow", hold]))
    turn = editor.prompt("go")
    await until(editor.text)
    turn.cancel()
    chat = Chat(noir, editor.session)
    await until(lambda: chat.get().get("outcome") == "interrupted")


async def test_cancelling_a_waiting_prompt_leaves_another_clients_turn_alone(editor, noir, hold):
    chat = noir.chat()
    noir.model.play(Say(["Half", hold, " done."]))
    theirs = chat.prompt()
    chat.events.wait("session.text.delta")
    await editor.load(noir.project, chat.id)
    turn = editor.prompt("mine")
    await until(lambda: chat.get("inbox"))
    await editor.agent.cancel(chat.id)
    assert await turn == "cancelled"
    hold.set()
    assert chat.wait(theirs)["type"] == "session.execution.succeeded"
    await until(lambda: editor.text() == "Half done.")


async def test_a_retry_and_a_limit_are_explained(editor, noir):
    noir.model.play(Refuse(429, headers={"retry-after": "0"}))
    noir.model.fallback = Say("Long", finish="length")
    assert await editor.prompt("go") == "max_tokens"
    assert editor.text().count("Retrying.") == 1
    assert Chat(noir, editor.session).messages("idle")[0]["error"]["message"] in editor.text()


async def test_errors_name_their_cause(editor, noir):
    noir.model.play(Refuse(401))
    with pytest.raises(RequestError, match="noircode auth login"):
        await editor.prompt("go")
    assert not editor.text()
    with pytest.raises(RequestError, match="empty"):
        await editor.prompt(" ")
    with pytest.raises(RequestError, match="audio"):
        await editor.prompt(schema.AudioContentBlock(data="", mime_type="audio/wav"))
    with pytest.raises(RequestError, match="ses_gone"):
        await editor.agent.load_session(cwd=str(noir.project), session_id="ses_gone", mcp_servers=[])
    with pytest.raises(RequestError, match="missing"):
        await editor.new(noir.project / "missing")
    assert await editor.prompt("go") == "end_turn"
    noir.home.config_file.write_text("model = ")
    with pytest.raises(RequestError, match=r"noircode\.toml"):
        await editor.new(noir.project)


async def test_restarts_in_mid_turn_double_nothing(own_noir, hold):
    noir = own_noir
    noir.model.play(Say(["One two", hold]), Say(["One", " two three", hold]), Say(["One", " more time."]))
    async with open_editor(noir.home) as editor:
        await editor.new(noir.project)
        turn = editor.prompt("go")
        for shown in ("One two", "One two three"):
            await until(lambda shown=shown: editor.text() == shown)
            noir.home.kill()
        assert await turn == "end_turn"
        assert editor.text() == f"One two three\n\n> {STARTS_AGAIN}\n\nOne more time."
        noir.model.play(TOUCH, "Done.")
        turn = editor.prompt("go")
        _, answer = await editor.asked()
        noir.home.kill()
        answer.set_result("once")
        assert await turn == "end_turn"
        assert [call["status"] for call in editor.calls()] == ["completed"]


def test_run_by_hand_it_says_what_it_is_for(own_noir):
    result = own_noir.cli("acp")
    assert (result.returncode, result.stdout) == (2, "")
    assert "Add it to your editor" in result.stderr
