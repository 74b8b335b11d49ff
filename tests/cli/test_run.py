import json
import signal
import socket
import subprocess
import threading

import pytest

from noircode.testing import Call, Refuse, Say
from tests.extending import write
from tests.harness import wait_for


def last_prompt(noir):
    return noir.model.requests[-1]["messages"][-1]["content"]


def test_the_answer_goes_to_stdout_and_progress_to_stderr(noir):
    noir.model.play(Say("Let me look.", calls=[Call("shell", command="echo $COLOUR")]), "It is \x1b[2Jblue.")
    result = noir.cli("run", "--auto", "what", "colour?", env={"COLOUR": "blue"})
    assert (result.returncode, result.stdout) == (0, "It is blue.\n")
    assert result.stderr == "Let me look.\n· shell echo $COLOUR\n"
    assert last_prompt(noir).strip() == "blue"


def test_piped_input_and_files_join_the_prompt_and_continue_resumes(noir):
    (noir.project / "notes.txt").write_text("attached words")
    noir.cli("run", "first")
    assert noir.cli("run", "-c", "-f", "notes.txt", "explain", input="piped words").returncode == 0
    sent = json.dumps(noir.model.requests[-1]["messages"])
    assert all(words in sent for words in ("first", "explain\\n\\npiped words", "attached words"))


def test_a_silent_pipe_is_waited_for_and_named(noir):
    run = noir.spawn("run", "ping", stdin=subprocess.PIPE)
    assert "--no-stdin" in run.stderr.readline()
    run.communicate("slow words", timeout=60)
    assert last_prompt(noir) == "ping\n\nslow words"


def test_a_silent_socket_or_no_stdin_is_not_waited_for(noir):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert noir.cli("run", "ping", stdin=theirs).returncode == 0
    assert noir.spawn("run", "--no-stdin", "ping", stdin=subprocess.PIPE).wait(60) == 0


def test_what_would_ask_is_refused_and_listed_in_the_result(noir):
    noir.model.play(Call("shell", command="touch made"), "")
    result = noir.cli("run", "--format", "json", "go")
    *events, final = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, final["type"], final["exitCode"]) == (3, "result", 3)
    assert "--allow" in final["denials"][0]["message"]
    assert events[-1]["type"] == "session.execution.succeeded"
    assert not (noir.project / "made").exists()


def test_allow_permits_one_thing_and_auto_never_beats_a_policy(noir):
    noir.configure('policies = [{ action = "shell", resource = "mkdir *" }]')
    noir.model.play(Call("shell", command="touch made"), "ok", Call("shell", command="mkdir no"), "ok")
    assert noir.cli("run", "--allow", "shell:touch *", "go").returncode == 0
    noir.cli("run", "--auto", "go")
    assert [path.name for path in noir.project.iterdir()] == ["made"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--agent", "nosuch", "go"], "no agent 'nosuch'"),
        (["-m", "bare", "go"], "provider/model"),
        (["-s", "ses_nosuch", "go"], "no session"),
        (["--allow", "shell", "go"], "ACTION:RESOURCE"),
        (["--allow", "bash:ls", "go"], "shell"),
        (["-f", "nosuch.txt", "go"], "nosuch.txt"),
        (["-f", "x" * 300, "go"], "too long"),
        (["-s", "", "go"], "empty"),
        (["-s", b"\xff", "go"], "no session"),
        ([], "Give a prompt"),
    ],
)
def test_usage_errors_exit_with_2(noir, arguments, words):
    result = noir.cli("run", *arguments)
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr


def test_with_no_model_it_says_how_to_set_one_up(noir):
    noir.home.config_file.write_text("")
    result = noir.cli("run", "go")
    assert (result.returncode, "noircode auth login" in result.stderr) == (2, True), result.stderr


def test_a_provider_failure_exits_with_1(noir):
    noir.model.play(Refuse(400, {"error": {"message": "bad luck"}}))
    result = noir.cli("run", "go")
    assert (result.returncode, result.stdout, "bad luck" in result.stderr) == (1, "", True)


def test_a_call_that_fails_without_a_word_does_not_end_the_run(noir):
    plugin = """
from pydantic import BaseModel
from noircode.plugin import Context, Plugin, ToolError

plugin = Plugin()

class Nothing(BaseModel): ...

@plugin.tool()
async def mute(input: Nothing, context: Context) -> str:
    "Fails."
    raise ToolError("")
"""
    noir.configure(f'plugins = ["{write(noir.project / "mute.py", plugin)}"]')
    noir.model.play(Call("mute"), "Went on.")
    result = noir.cli("run", "--auto", "go")
    assert (result.stdout, result.stderr) == ("Went on.\n", "· mute\n  ! \n")


def test_a_long_answer_reaches_a_slow_reader_whole(noir):
    noir.model.play(Say(["0123456789"] * 30_000))
    events, run = noir.follow(), noir.spawn("run", "go")
    events.wait("session.execution.succeeded")
    assert run.communicate(timeout=60)[0] == "0123456789" * 30_000 + "\n"


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_killing_run_interrupts_its_turn(noir, how, code):
    noir.model.play(Say(["a", threading.Event()]))
    events, run = noir.follow(), noir.spawn("run", "go")
    events.wait("session.text.delta")
    run.send_signal(how)
    assert run.wait(60) == code
    events.wait("session.execution.interrupted")


def test_standalone_leaves_its_session_and_no_server(own_noir):
    own_noir.model.play("Alone.")
    assert own_noir.cli("run", "--standalone", "go").stdout == "Alone.\n"
    assert own_noir.cli("service", "status").returncode == 1
    assert len(json.loads(own_noir.cli("session", "list", "--json").stdout)) == 1


def test_a_killed_standalone_run_takes_its_server_along(own_noir):
    own_noir.model.play(Say(["a", threading.Event()]))
    run = own_noir.spawn("run", "--standalone", "go")
    wait_for(lambda: own_noir.model.requests)
    run.kill()
    wait_for(lambda: json.loads(own_noir.cli("session", "list", "--json").stdout)[0].get("outcome") == "interrupted")


def test_run_imports_nothing_heavy(noir):
    imports = noir.cli("run", "go", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"pydantic", "httpx", "textual", "rich", "asyncio", "starlette", "sqlite3"}


def test_flags_of_a_waiting_run_leave_the_running_turn_alone(noir):
    chat, gate = noir.chat(agent="plan"), threading.Event()
    noir.model.play(Say(["a", gate], calls=[Call("write", path="early.txt", content="x")]), "Planned.")
    noir.model.play(Say("Writing.", calls=[Call("write", path="late.txt", content="x")]), "")
    chat.prompt()
    chat.events.wait("session.text.delta")
    assert "time limit" in noir.cli("run", "-s", chat.id, "--timeout", "0.2", "too slow").stderr
    run = noir.spawn("run", "-s", chat.id, "--agent", "build", "go")
    chat.events.wait("session.inbox.enqueued", 3)
    gate.set()
    assert run.communicate(timeout=60)[0] == "Writing.\n"
    assert [path.name for path in noir.project.iterdir()] == ["late.txt"]


def test_run_does_not_queue_behind_a_request_for_approval(noir):
    chat = noir.chat()
    noir.model.play(Call("shell", command="touch x"))
    chat.prompt()
    chat.asked()
    assert "waiting for an answer" in noir.cli("run", "-s", chat.id, "go").stderr


def test_continue_ignores_a_title_that_came_late(noir):
    older, newer = noir.chat(), noir.chat()
    older.call("PATCH", body={"title": "Late"})
    noir.cli("run", "-c", "go")
    assert newer.messages("user")


def test_a_custom_command_is_expanded(noir):
    (noir.project / ".noircode/commands").mkdir(parents=True)
    (noir.project / ".noircode/commands/fix.md").write_text("Fix ticket $ARGUMENTS now.")
    noir.cli("run", "/fix 42")
    assert last_prompt(noir) == "Fix ticket 42 now."


def test_the_end_of_a_standalone_run_leaves_other_prompts_to_run(noir):
    chat = noir.chat()
    noir.model.play(Say(["a", threading.Event()]), "The other prompt ran.")
    run = noir.spawn("run", "--standalone", "-s", chat.id, "go")
    wait_for(lambda: noir.model.requests)
    other = chat.prompt(delivery="queue")
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    noir.chat().turn()  # Any work wakes the service before its next poll.
    assert chat.wait(other)["type"] == "session.execution.succeeded"


def test_a_refused_prompt_leaves_no_session_behind(noir):
    assert noir.cli("run", "--allow", "bash:ls", "go").returncode == 2
    assert noir.api.get("/api/session", {"directory": noir.project}) == []


def test_api_and_completion_speak_of_this_folder(noir):
    write(noir.project / ".claude/commands/here.md", "Hello.")
    assert '"here"' in noir.cli("api", "get", "/api/command").stdout
    chat = noir.chat()
    for typed, offered in (("--agent p", "plan"), ("-m l", "local/scripted"), ("-s ses", chat.id)):
        asked = {"_NOIRCODE_COMPLETE": "complete_bash", "COMP_WORDS": f"noircode run {typed}", "COMP_CWORD": "3"}
        assert noir.cli(env=asked).stdout.split() == [offered]
