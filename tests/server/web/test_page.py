"""The page in real Chromium. These tests share a module because Playwright keeps an event loop while it is open."""

import base64
import re
import tempfile
import threading
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from noircode.testing import Call, Refuse, Say
from tests.browser import chromium, long_session, paired_page
from tests.harness import wait_for
from tests.tui.driving import Terminal

HOSTILE = """'"><img src=x onerror="window.pwned=1"><script>window.pwned=1</script>{{7*7}}"""
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def context(browser):
    """It fails the test on a script error or a breach of the page's policy."""
    faults = []
    with browser.new_context(reduced_motion="reduce", ignore_https_errors=True) as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        yield context
    assert not faults


@pytest.fixture
def chat(noir):
    return noir.chat()


@pytest.fixture
def page(context, noir, chat):
    page = paired_page(context, noir, f"session={chat.id}")
    expect(page.locator("#heading h1")).to_have_text("Test")
    return page


def send(page, text, key="Enter"):
    page.locator("#draft").fill(text)
    page.locator("#draft").press(key)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def test_pair_prompt_approve_diff_undo_and_redo(context, noir):
    (file := noir.project / "src/sum.py").parent.mkdir()
    file.write_text("print(1 - 1)\n")
    edit = Call("edit", path="sum.py", old="1 - 1", new="1 + 1")
    noir.model.play(Call("read", path="sum.py"), edit, Call("shell", command="python3 sum.py"), "It prints **2**.")
    page = paired_page(context, noir, f"directory={noir.project}")
    press(page, "project")
    press(page, "src")
    expect(page.locator("dialog input")).to_have_value(re.compile("src$"))
    page.locator("dialog .primary").click()
    expect(page.locator(".welcome button")).to_have_text("src")
    send(page, "Fix the sum")
    expect(page.locator(".request .code")).to_have_text("python3 sum.py")
    expect(page.locator("#sessions")).to_contain_text("needs you")
    press(page, "Allow")
    expect(page.locator(".prose strong")).to_have_text("2")
    expect(page.locator("#messages .added code")).to_have_text("print(1 + 1)")
    page.locator(".call summary", has_text="Run").click()
    expect(page.locator(".call details .output")).to_have_text("2")
    expect(page.locator("#figures")).to_contain_text(re.compile(r"of 1M\s+cost unknown"))

    press(page, "Changes")
    expect(page.locator("dialog .removed code")).to_have_text("print(1 - 1)")
    page.keyboard.press("Escape")
    press(page, "Undo")
    page.locator("dialog .primary").click()
    expect(page.locator("#draft")).to_have_value("Fix the sum")
    expect(page.locator("article.user")).to_have_count(0)
    assert file.read_text() == "print(1 - 1)\n"
    press(page, "Redo")
    page.locator("dialog .primary").click()
    expect(page.locator(".prose strong")).to_have_text("2")
    expect(page.locator("#draft")).to_have_value("")
    assert file.read_text() == "print(1 + 1)\n"


def test_an_edit_is_approved_on_its_diff_and_a_command_shows_its_output_as_it_runs(page, noir, chat):
    noir.configure('permissions = [{ action = "edit", resource = "*", effect = "ask" }]')
    lines = [f"line {number}" for number in range(30)]
    noir.model.play(
        Call("write", path="a.txt", content="\n".join(lines)), Call("shell", command="sh -c 'cat a.txt; sleep 60'")
    )
    send(page, "write")
    expect(page.locator(".request .added code")).to_have_text(lines)
    press(page, "Always")
    press(page, "Show 18 more lines")
    expect(page.locator("#messages .added code:visible")).to_have_text(lines)
    expect(page.locator(".request h2")).to_have_text("Run this command?")
    press(page, "Allow")
    expect(page.locator(".preview .output")).to_contain_text("line 29")
    assert [reply["reply"] for reply in chat.events.of("permission.replied")] == ["always", "once"]


def test_an_undo_conflict_is_overwritten_only_when_chosen(page, noir, chat):
    chat.turn(Call("write", path="a.txt", content="theirs\n"), "Written.")
    (noir.project / "a.txt").write_text("mine\n")
    press(page, "Undo")
    expect(page.locator("dialog")).to_contain_text("conflict")
    page.get_by_label("Overwrite the later changes").check()
    assert (noir.project / "a.txt").exists()
    page.locator("dialog .primary").click()
    expect(page.locator("#waiting")).to_contain_text("Undone")
    assert not (noir.project / "a.txt").exists()
    noir.model.play("Again.")
    send(page, "another way")
    expect(page.locator("article:visible")).to_have_text(["another way", "Again."])


def test_steering_queueing_and_stopping_a_streaming_turn(page, noir, chat):
    noir.model.play(Say(["# Title\n", "half a **sen", threading.Event()]))
    send(page, "start")
    expect(page.locator(".prose h1")).to_have_text("Title")
    expect(page.locator(".prose .plain")).to_have_text("half a **sen")
    send(page, "now")
    send(page, "later", "Alt+Enter")
    expect(page.locator("#waiting .line")).to_have_text([re.compile(r"Steering\s+now"), re.compile(r"Queued\s+later")])
    for left in (1, 0):
        press(page, "Take back")
        expect(page.locator("#waiting .line")).to_have_count(left)
    expect(page.locator("#draft")).to_have_value("now\nlater")
    press(page, "Stop")
    expect(page.locator("article.idle")).to_have_text("Interrupted")
    assert len(noir.model.requests) == 1


def test_a_request_takes_no_keys_from_the_draft_and_can_be_answered_by_keyboard(page, noir, chat):
    questions = [{"question": "Which?", "options": ["a", "b", "c"], "multiple": True}, {"question": "Why?"}]
    noir.model.play(Call("shell", command="touch made"), Call("question", questions=questions), "Thanks.")
    page.keyboard.type("any d")
    prompt = chat.prompt()
    expect(page.locator(".request")).to_be_visible()
    page.keyboard.type("ay")
    expect(page.locator("#draft")).to_have_value("any day")
    for _ in range(2):
        page.keyboard.press("Shift+Tab")
    page.keyboard.type("not that\n")
    page.get_by_label("a", exact=True).check()
    page.get_by_label("c", exact=True).check()
    page.get_by_label("Your own answer").last.fill("Because")
    chat.call("PATCH", body={"title": "Redrawn"})
    expect(page.locator("#heading h1")).to_have_text("Redrawn")
    page.keyboard.press("Enter")
    chat.wait(prompt)
    rejected, answered = chat.results()
    assert "not that" in rejected and not (noir.project / "made").exists()
    assert answered == "Which?\n→ a, c\n\nWhy?\n→ Because"
    page.reload()
    expect(page.locator("#draft")).to_have_value("any day")


def test_attachments_agent_model_todos_compact_and_delete(page, noir, chat):
    noir.configure(model="[providers.local.models.other]\ncontext = 50000\noutput = 1000")
    press(page, "build")
    page.locator(".item", has_text="plan").click()
    press(page, "scripted")
    page.locator(".item", has_text="local/other").click()
    expect(page.locator("#choices button")).to_have_text(["plan", "other"])
    files = [("notes.txt", "text/plain", b"remember me"), ("dot.png", "image/png", PIXEL)]
    page.set_input_files("#files", [dict(zip(("name", "mimeType", "buffer"), file, strict=True)) for file in files])
    expect(page.locator("#attached .chip")).to_have_count(2)
    noir.model.play(Call("todo", items=[{"content": "Read the notes", "status": "in_progress"}]), "Seen.")
    send(page, "look")
    expect(page.locator(".todos summary")).to_contain_text("Read the notes")
    expect(page.locator(".prose")).to_have_text("Seen.")
    assert noir.model.requests[0]["model"] == "other" and "remember me" in str(noir.model.requests[0])
    page.locator(".user summary", has_text="dot.png").click()
    expect(page.locator(".user img")).to_have_js_property("naturalWidth", 1)
    press(page, "More")
    page.locator(".item", has_text="Compact").click()
    expect(page.locator(".compaction summary")).to_have_text("Conversation compacted")
    press(page, "More")
    page.get_by_label("Title").fill("Notes")
    press(page, "Rename")
    expect(page.locator(".session span")).to_have_text("Notes")
    press(page, "More")
    page.locator(".item", has_text="Fork").click()
    expect(page.locator("#heading h1")).to_have_text("Notes (fork)")
    press(page, "More")
    page.locator(".item", has_text="Delete").click()
    press(page, "Delete for good")
    expect(page.locator("#heading h1")).to_have_text("New session")
    expect(page.locator(".session span")).to_have_text(["Notes"])


def test_commands_are_completed_and_run(context, noir):
    (folder := noir.project / ".noircode/commands").mkdir(parents=True)
    (folder / "greet.md").write_text("Say hello to $ARGUMENTS")
    (noir.project / "notes.txt").write_text("remember me")
    noir.model.play("Hello.", "Read.")
    page = paired_page(context, noir, f"directory={noir.project}")
    expect(page.locator("#heading h1")).to_have_text("New session")
    for refused, why in (("/undo", "needs a session"), ("/nonsense", "no command"), ("!ls", "only in the terminal")):
        send(page, refused)
        expect(page.locator("#trouble")).to_contain_text(why)
        expect(page.locator("#draft")).to_have_value(refused)
    assert noir.api.get("/api/session") == []
    page.locator("#draft").fill("/Gr")
    expect(page.locator("#completions b")).to_have_text(["/greet"])
    page.keyboard.press("Tab")
    page.keyboard.type("Ada\n")
    expect(page.locator("article:visible")).to_have_text(["/greet Ada", "Hello."])
    assert "Say hello to Ada" in str(noir.model.requests[0])
    for command, draft, articles in (("/undo", "/greet Ada", 0), ("/redo", "", 2)):
        send(page, command)
        expect(page.locator("dialog .primary")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator("article:visible")).to_have_count(articles)
        expect(page.locator("dialog")).to_be_hidden()
        expect(page.locator("#draft")).to_have_value(draft)
    send(page, "/etc/hosts is like @notes.txt")
    expect(page.locator(".user summary")).to_have_text("notes.txt")
    send(page, "/compact the greeting")
    expect(page.locator(".compaction summary")).to_have_text("Conversation compacted")
    send(page, "/rename Greetings")
    expect(page.locator("#heading h1")).to_have_text("Greetings")
    send(page, "/agent pl")
    expect(page.locator("dialog .item b")).to_have_text(["plan"])
    expect(page.locator("dialog .item")).to_be_focused()
    page.keyboard.press("Escape")
    send(page, "/agent plan")
    wait_for(lambda: noir.api.get("/api/session")[0]["agent"] == "plan")
    send(page, "/new")
    expect(page.locator("#heading h1")).to_have_text("New session")


def test_the_folder_that_is_typed_is_the_one_that_opens(page, noir):
    (noir.project / "inner").mkdir()
    send(page, "/new")
    page.get_by_title("Choose another folder").click()
    expect(page.locator("dialog input")).to_be_focused()
    page.locator("dialog input").fill(str(noir.project / "gone"))
    page.locator("dialog .primary").click()
    expect(page.locator("dialog")).to_contain_text("is not a folder")
    page.locator("dialog input").fill(str(noir.project / "inner"))
    page.locator("dialog .primary").click()
    expect(page.get_by_title("Choose another folder")).to_have_text("inner")
    expect(page.locator("dialog")).to_be_hidden()


def test_a_request_counts_its_commands_lines_and_escape_stops_the_turn(page, noir, chat):
    noir.model.play(Call("shell", command="true\n" * 41 + "touch made"))
    send(page, "go")
    expect(page.locator(".request h2 small")).to_have_text("42 lines")
    page.keyboard.press("Escape")
    chat.events.wait("session.execution.interrupted")


def test_a_partial_redo_says_what_it_left_and_can_be_finished(page, noir, chat):
    chat.turn(Call("shell", command="mkdir d; echo precious > d/f"), "Made.", auto=True)
    chat.post("revert", "stage")
    (noir.project / "d").write_text("in the way")
    press(page, "Redo")
    page.locator("dialog .primary").click()
    expect(page.locator("#trouble")).to_contain_text("d/f was left as it is")
    expect(page.locator("#waiting")).to_contain_text("Not restored: d/f")
    expect(page.locator(".prose")).to_have_text("Made.")
    (noir.project / "d").unlink()
    press(page, "Redo")
    page.locator("dialog .primary").click()
    expect(page.locator("#waiting")).to_be_empty()
    assert (noir.project / "d/f").read_text() == "precious\n"


def test_a_draft_with_pasted_and_dropped_files_outlives_its_session(page, chat):
    page.evaluate(
        """() => {
            const data = new DataTransfer();
            data.items.add(new File(["hi"], "a.txt"));
            draft.dispatchEvent(new ClipboardEvent("paste", {clipboardData: data}));
            draft.dispatchEvent(new DragEvent("drop", {dataTransfer: data, bubbles: true}));
        }"""
    )
    expect(page.locator("#attached .chip")).to_have_count(2)
    page.locator("#draft").fill("precious")
    chat.call("DELETE")
    expect(page.locator("#heading h1")).to_have_text("New session")
    expect(page.locator("#trouble")).to_have_text("That session has been deleted.")
    expect(page.locator("#draft")).to_have_value("precious")
    expect(page.locator("#attached .chip")).to_have_count(2)


def test_a_subagents_request_is_answered_in_its_parent(page, noir, chat):
    task = Call("subagent", agent="general", description="Make it", prompt="make it")
    noir.model.play(task, Call("shell", command="touch made"), "Child done.", "Parent done.")
    send(page, "delegate")
    expect(page.locator(".request")).to_contain_text("A subagent asks")
    press(page, "Allow")
    expect(page.locator(".prose")).to_have_text("Parent done.")
    page.get_by_role("link", name="Open", exact=True).click()
    expect(page.locator(".prose")).to_have_text("Child done.")


def test_sleep_loses_and_doubles_nothing(page, noir, chat):
    def hide(hidden):
        page.evaluate(
            """hidden => {
                Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    asleep, awake = threading.Event(), threading.Event()
    first = Say(["one ", asleep, "two"], calls=[Call("glob", pattern="*")])
    noir.model.play(first, Say(["three ", "four ", awake, "five", threading.Event()]))
    chat.prompt()
    expect(page.locator(".prose")).to_have_text(["one"])
    hide(True)
    asleep.set()
    wait_for(lambda: "four" in str(chat.events.of("session.text.delta")))
    expect(page.locator(".prose")).to_have_text(["one"])
    hide(False)
    expect(page.locator(".prose")).to_have_text(["one two", "three four"])
    awake.set()
    expect(page.locator(".prose")).to_have_text(["one two", "three four five"])


def test_a_server_restart_mid_stream_loses_and_doubles_nothing(context, own_noir):
    own_noir.home.start()
    chat = own_noir.chat()
    chat.turn("Before.", text="first")
    own_noir.model.play(Say(["The half", threading.Event()]), "The whole answer.", "After.")
    page = paired_page(context, own_noir, f"session={chat.id}", listen="127.0.0.1")
    expect(page.locator(".prose")).to_have_text(["Before."])
    send(page, "second")
    expect(page.locator(".prose")).to_have_text(["Before.", "The half"])
    own_noir.home.kill()
    expect(page.locator("#offline")).to_be_visible()
    send(page, "third")
    expect(page.locator("#trouble")).to_contain_text("cannot be reached")
    expect(page.locator("#draft")).to_have_value("third")
    own_noir.home.start()
    expect(page.locator(".prose")).to_have_text(["Before.", "The whole answer."])
    expect(page.locator("#offline")).to_be_hidden()
    page.keyboard.press("Enter")
    expect(page.locator("article:visible")).to_have_text(
        ["first", "Before.", "second", "The whole answer.", "third", "After."]
    )

    own_noir.model.play(Say(["With a terminal's keys", threading.Event()]))
    chat.prompt(environment={"TOKEN": "only in memory"})
    expect(page.locator(".prose").last).to_have_text("With a terminal's keys")
    own_noir.home.kill()
    own_noir.home.start()
    expect(page.locator("#waiting")).to_contain_text("Open this session in a terminal")
    press(page, "Stop")
    expect(page.locator("article.idle").last).to_have_text("Interrupted")
    expect(page.locator("#waiting")).to_be_empty()


def test_a_prompt_whose_reply_was_lost_is_not_sent_twice(page, noir, chat):
    page.route("**/web/send", lambda route: (route.fetch(), route.abort()), times=1)
    send(page, "once")
    expect(page.locator("#trouble")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator("#trouble")).to_be_hidden()
    chat.turn("ok", text="then")
    assert [message["text"] for message in chat.messages("user")] == ["once", "then"]


def test_hostile_text_in_every_field_stays_text(context, noir):
    name = HOSTILE.replace("/", "")
    (folder := noir.project / name).mkdir()
    (folder / name).mkdir()
    chat, gate, fetched = noir.chat(folder, title=HOSTILE), threading.Event(), []
    context.on("request", lambda request: fetched.append(request.url))
    page = paired_page(context, noir, f"session={chat.id}")

    def shows(selector, text=HOSTILE):
        expect(page.locator(selector).last).to_contain_text(text)
        assert page.locator("body :is(img, script, iframe, [onerror], [href^=javascript])").count() == 0

    links = "[a](javascript:window.pwned=1) ![b](https://elsewhere.example/b.png)"
    calls = [
        Call(HOSTILE, **{HOSTILE: HOSTILE}),
        Call("todo", items=[{"content": HOSTILE, "status": "pending"}]),
        Call("write", path=f"{name}.html", content=HOSTILE),
        Call("shell", command=f"cat *.html; touch made; exit 3 # {HOSTILE} \x1b]0;hidden\x07"),
    ]
    noir.model.play(
        Say([f"{HOSTILE} {links}\n```{HOSTILE}\n{HOSTILE}\n```\n{HOSTILE}", gate], reasoning=HOSTILE, calls=calls),
        Call("question", questions=[{"question": HOSTILE, "options": [HOSTILE]}]),
        Refuse(400, {"error": {"message": HOSTILE}}),
    )
    chat.prompt(HOSTILE, files=[{"uri": f"data:,{HOSTILE}", "name": HOSTILE}])
    for selector in ("#heading h1", ".session", ".user .plain", ".user summary", ".prose .code", ".prose .plain"):
        shows(selector)
    shows("#side h2", name)
    gate.set()
    shows(".request .code", f"{HOSTILE} \\x1b]0;hidden\\x07")
    chat.prompt(HOSTILE, delivery="queue", id="msg_waiting")
    shows("#waiting .line")
    chat.call("DELETE", "inbox", "msg_waiting")
    press(page, "Allow")
    shows(".request legend")
    page.get_by_role("radio").check()
    press(page, "Answer")
    for selector in (".idle .failure", ".thought", ".todos", ".added", ".preview .output"):
        shows(selector)
    for details in page.locator("#messages [data-load]").all():
        details.locator("summary").press("Enter")
        expect(details.locator("> div")).to_contain_text("onerror")
    for button, selector in (("Changes", "dialog .added"), ("Undo", "dialog blockquote")):
        press(page, button)
        shows(selector)
        page.keyboard.press("Escape")
    page.locator("#side h2 a").click()
    page.locator(".welcome button").click()
    shows("dialog .item", name)
    assert page.evaluate("window.pwned") is None
    assert all(url.startswith(noir.home.record().url) for url in fetched)


def test_a_long_session_opens_at_its_end_and_pages_back_on_a_phone(context, noir):
    page = paired_page(context, noir, f"session={long_session(noir, 120)}")
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("article.assistant").last).to_be_in_viewport()
    assert page.locator("article").count() == 40
    page.keyboard.type("a draft that takes up several lines " * 3)
    expect(page.locator("article.assistant").last.locator("pre")).to_be_in_viewport()
    expect(page.locator("#latest")).to_be_hidden()
    for count in (80, 120):
        page.locator("#scroller").press("Home")
        expect(page.locator("article")).to_have_count(count)
    expect(page.locator("article.user")).to_have_text([f"Task {number}" for number in range(30)])
    assert page.evaluate("[scroller, document.body].every(node => node.scrollWidth <= 390)")
    expect(page.locator("#side")).to_be_hidden()
    press(page, "Sessions")
    expect(page.locator(".session")).to_be_visible()


def test_a_browsers_cookie_is_no_use_without_its_key_and_revoking_clears_the_page(context, page, noir):
    [cookie] = context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
    assert "/pair/" not in page.url
    with httpx.Client(cookies={cookie["name"]: cookie["value"]}, trust_env=False) as other_port:
        assert other_port.get(f"{noir.home.record().url}/api/session").status_code == 401
    assert "default-src 'none'" in page.reload().headers["content-security-policy"]
    expect(page.locator("#heading h1")).to_have_text("Test")
    noir.api.call("DELETE", "/api/pair/device")
    expect(page.locator("h1")).to_have_text(["This browser is not paired"])


def test_a_terminal_and_a_browser_on_one_session_agree(page, noir, chat):
    def shows(terminal, *story):
        """Each once, in order, and no request. tmux can be caught halfway through a frame, so this waits."""
        wait_for(lambda: tuple(re.findall("|".join([*story, "to answer"]), terminal.screen())) == story)

    gate = threading.Event()
    noir.model.play(Call("shell", command="touch made"), Say(["Made ", gate, "it."]), "Second answer.")
    with tempfile.TemporaryDirectory() as folder, closing(Terminal(noir, f"{folder}/tmux", "-s", chat.id)) as terminal:
        terminal.sees("scripted")
        terminal.send("from the terminal")
        terminal.sees("touch made", "to answer")
        press(page, "Allow")
        expect(page.locator(".prose")).to_have_text("Made")
        shows(terminal, "from the terminal", "touch made", "Made")
        gate.set()
        expect(page.get_by_role("button", name="Send", exact=True)).to_be_visible()
        send(page, "from the browser")
        story = ["from the terminal", "touch made", "Made it.", "from the browser", "Second answer."]
        expect(page.locator("article:visible")).to_contain_text(story)
        shows(terminal, *story)
        chat.events.wait("session.execution.succeeded", 2)
        terminal.press("M-u")
        terminal.sees("Undone")
        expect(page.locator("article:visible")).to_have_count(3)
        wait_for(lambda: "Second answer." not in terminal.screen())
        press(page, "Redo")
        page.locator("dialog .primary").click()
        terminal.sees("Second answer.")
