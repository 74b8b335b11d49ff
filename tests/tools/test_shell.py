import re
import signal
from pathlib import Path

import pytest

from noircode.client.errors import ClientError
from tests.harness import wait_for
from tests.tools.shelling import PYTHON, Sleeper, repository, run, sh

both_ways = pytest.mark.parametrize("sandbox", ["off", "auto"])


def allowing(noir, sandbox="off"):
    noir.configure('permissions = [{ action = "*", resource = "*", effect = "allow" }]', sandbox=sandbox)
    return noir.chat()


def test_output_keeps_its_order_and_the_exit_code_is_reported(noir):
    (noir.project / "sub").mkdir()
    chat = allowing(noir)
    results = run(chat, "echo a; echo b >&2; echo c; exit 3", "true", sh("pwd", workdir="sub"), "kill -9 $$")
    assert results == ["a\nb\nc\n[Exit code 3]", "(no output)", f"{noir.project}/sub", "(no output)\n[Exit code 137]"]
    assert chat.calls()[0]["metadata"] == {"status": "exited", "exit": 3}
    started, ended = chat.events.of("session.shell.started")[0], chat.events.of("session.shell.ended")[0]
    assert (started["shell"]["status"], started["shell"]["id"]) == ("running", ended["shell"]["id"])
    assert (ended["shell"]["exit"], ended["output"]["output"]) == (3, "a\nb\nc\n")


def test_bad_input_is_named_and_runs_nothing(noir):
    calls = [sh("touch x", workdir="nowhere"), sh("touch x", timeout=120_000), sh(" "), sh("touch x", access="root")]
    results = run(allowing(noir), *calls, sh("kill %7"))
    for result, cause in zip(results, ["does not exist", "in seconds", "empty", "access", "no job %7"], strict=True):
        assert cause in result
    assert not (noir.project / "x").exists()


def test_odd_bytes_and_terminal_codes_become_plain_text(noir):
    assert run(allowing(noir), r"printf '\033[31mred\033[0m\r\n\377\0\033]0;title\007end'") == ["red\n\ufffdend"]


@both_ways
def test_children_that_outlive_the_shell_become_jobs(noir, sandbox):
    chat, sleepers = allowing(noir, sandbox), [Sleeper() for _ in range(4)]
    forms = ["{} &", "setsid {} &", "setsid {} >/dev/null 2>&1 &", "timeout 99 {} >/dev/null 2>&1 &"]
    results = run(chat, *(f"{form.format(sleeper)} echo up" for form, sleeper in zip(forms, sleepers, strict=True)))
    for number, (result, sleeper) in enumerate(zip(results, sleepers, strict=True), 1):
        assert result.startswith("up\n") and f"job %{number}" in result
        wait_for(sleeper.running)
    assert [job["status"] for job in chat.get("job")] == ["running"] * 4
    run(chat, "kill %1", "kill %2", "kill %3", "kill %4")
    assert not any(sleeper.running() for sleeper in sleepers)


def test_interactive_programs_do_not_wait(noir):
    repository(noir.project)
    getpass = f"{PYTHON} -c 'import getpass; getpass.getpass()'"
    commit, password, cat = run(allowing(noir), "git commit --allow-empty", getpass, "cat; echo > /dev/tty")
    assert "empty commit message" in commit and "EOFError" in password and "/dev/tty" in cat


@both_ways
def test_a_timeout_returns_the_output_so_far_and_kills_even_the_deaf(noir, sandbox):
    chat, sleeper = allowing(noir, sandbox), Sleeper()
    (result,) = run(chat, sh(f"trap '' TERM; echo partial; {sleeper}; echo never", timeout=1))
    assert result.startswith("partial\n") and "Stopped after 1 s" in result and "never" not in result
    assert chat.calls()[0]["metadata"] == {"status": "timeout"}
    assert not sleeper.running()


def test_long_output_keeps_both_ends_and_is_saved_for_paging(noir):
    chat = allowing(noir)
    (result,) = run(chat, "seq 100000")
    assert result.startswith("1\n2\n") and result.endswith("\n100000") and len(result) < 25_000
    saved = Path(re.search(r"All of it is in (\S+)", result)[1])
    assert saved.read_text().split() == [str(number) for number in range(1, 100_001)]


def test_a_flood_is_bounded_on_disk_and_in_events_and_can_be_interrupted(noir):
    chat, sleeper = allowing(noir), Sleeper()
    (result,) = run(chat, "head -c 100000000 /dev/zero | tr '\\0' x")
    assert "100,000,000 bytes" in result and len(result) < 25_000
    assert Path(re.search(r"MB are in (\S+)", result)[1]).stat().st_size < 17 * 2**20
    before = len(chat.events.of("session.tool.progress"))
    noir.model.play(sh(f"{sleeper} & yes"))
    prompt = chat.prompt()
    chat.events.wait("session.tool.progress", before + 2)
    chat.post("interrupt")
    assert chat.wait(prompt)["type"] == "session.execution.interrupted"
    assert not sleeper.running()
    shell = chat.events.of("session.shell.ended")[-1]["shell"]
    assert shell["status"] == "killed"
    reports = chat.events.of("session.tool.progress")[before:]
    assert len(reports) <= (shell["time"]["completed"] - shell["time"]["started"]) / 100 + 1
    assert all(len(report["metadata"]["output"]) <= 4000 for report in reports)


def test_secrets_stay_out_of_events_jobs_and_saved_output(noir):
    (noir.project / ".env").write_text("API_SECRET=canary-42-42\n")
    chat = allowing(noir)
    secret = "echo canary-42-$((6 * 7))"
    run(chat, f"{secret}; seq 30000; {secret}; sleep 0.3", sh(f"{secret}; sleep 60", background=True, timeout=0.3))
    job = chat.get("job")[0]
    assert "masked" in wait_for(lambda: chat.get("job", job["id"], "output")["output"])
    saved = Path(chat.events.of("session.shell.ended")[0]["shell"]["file"]).read_text()
    assert saved.count("masked") == 2
    assert "canary-42-42" not in f"{chat.events}{saved}{noir.model.requests}"


def test_a_secret_is_shown_to_the_one_call_that_was_approved_to_read_it(noir):
    (noir.project / ".env").write_text("API_SECRET=canary-42-42\n")
    chat = noir.chat()
    noir.model.play(sh("cat .env"), "Done.")
    prompt = chat.prompt()
    chat.reply(chat.asked())
    chat.wait(prompt)
    assert chat.results() == ["API_SECRET=canary-42-42"]
    assert "masked" in run(chat, "echo canary-42-$((6 * 7))", auto=True)[0]


def test_a_background_job_is_read_waited_for_and_reported(noir):
    chat = allowing(noir)
    script = "echo ready; until [ -e go ]; do sleep 0.02; done; echo finished; exit 4"
    started, quiet = run(chat, sh(script, background=True), "jobs %1")
    assert started.startswith("ready\n[Running as job %1") and quiet.startswith("(no new output)\n[Job %1 running")
    (noir.project / "go").touch()
    ended, (job,) = chat.events.wait("shell.exited"), chat.get("job")
    assert ended == {"sessionID": chat.id, "id": job["id"], "status": "exited", "exit": 4} and job["exit"] == 4
    told, once, waited = run(chat, "true", "echo again", "wait %1")
    assert "[Job %1 exited with code 4" in told and once == "again" and waited.startswith("finished\n")


def test_a_background_command_that_fails_at_once_is_no_job(noir):
    chat = allowing(noir)
    failed, jobs = run(chat, sh("echo broken; exit 1", background=True), "jobs")
    assert (failed, jobs) == ("broken\n[Exit code 1]", "No jobs.")


def test_clients_list_read_and_stop_jobs_and_deleting_the_session_stops_the_rest(noir):
    chat, first, second = allowing(noir), Sleeper(), Sleeper()
    run(chat, *(sh(f"echo hello; {sleeper}", background=True, timeout=0.05) for sleeper in (first, second)))
    wait_for(lambda: first.running() and second.running())
    id = chat.get("job")[0]["id"]
    page = chat.get("job", id, "output")
    assert page["output"] == "hello\n" and chat.get("job", id, "output", cursor=page["cursor"])["output"] == ""
    chat.call("DELETE", "job", id)
    assert [job["status"] for job in chat.get("job")] == ["killed", "running"] and not first.running()
    assert chat.events.wait("shell.exited")["status"] == "killed"
    with pytest.raises(ClientError, match="no job"):
        chat.get("job", "sh_unknown", "output")
    chat.call("DELETE")
    assert not second.running()


@both_ways
def test_commands_get_the_clients_environment(noir, sandbox):
    chat = allowing(noir, sandbox)
    for colour in ("blue", "green"):
        noir.model.play(sh("echo $COLOUR $SHELL"), "Done.")
        chat.wait(chat.prompt(environment={"COLOUR": colour, "SHELL": "mine", "HOME": str(noir.home.path)}))
    assert chat.results() == ["blue mine", "green mine"]


@pytest.mark.parametrize(
    ("how", "sandbox"),
    [(signal.SIGTERM, "off"), (signal.SIGHUP, "off"), (signal.SIGKILL, "off"), (signal.SIGKILL, "auto")],
)
def test_commands_die_with_the_server(own_noir, how, sandbox):
    own_noir.home.start()
    chat, sleepers = allowing(own_noir, sandbox), [Sleeper() for _ in range(3)]
    own_noir.model.play(sh(f"setsid {sleepers[0]} &"), sh(f"(trap '' TERM; {sleepers[1]}) & {sleepers[2]}"))
    chat.prompt()
    wait_for(lambda: all(sleeper.running() for sleeper in sleepers))
    own_noir.home.stop(how)
    wait_for(lambda: not any(sleeper.running() for sleeper in sleepers), 20)
    assert "Traceback" not in own_noir.home.log()
