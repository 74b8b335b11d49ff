"""The sandbox as a model meets it, with default permissions. Every target is the test's own."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.request
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from noircode.protocol.events import TURN_ENDINGS
from noircode.testing import Call
from tests.harness import wait_for
from tests.tools.shelling import PYTHON, Sleeper, free_port, git, repository, run, sh

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these test bubblewrap")


@pytest.fixture
def noir(noir):
    noir.configure(sandbox="auto")
    return noir


def unasked(chat, *commands):
    """With nobody to ask, a call that needed approval would be refused."""
    results = run(chat, *commands, unattended=True)
    assert not [call for call in chat.calls() if call.get("error", {}).get("type", "").startswith("permission")]
    return results


def approving(chat, call, decision="always"):
    """Play a call and grant whatever it asks; return its result and how often it asked."""
    before = answered = len(chat.events.of("permission.asked"))
    chat.noir.model.play(call, "Done.")
    prompt = chat.prompt()

    def settled():
        nonlocal answered
        for request in chat.events.of("permission.asked")[answered:]:
            chat.reply(request, decision)
            answered += 1
        return any(event["type"] in TURN_ENDINGS and event["data"]["inboxID"] == prompt for event in chat.events)

    wait_for(settled)
    return chat.results()[-1], answered - before


def script(project, text):
    """In a file, so that the sandbox decides and not the rules."""
    name = f"script{len(os.listdir(project))}.sh"
    (project / name).write_text(text)
    return f"bash {name}"


def writable(chat, *paths, folder=None):
    """Those of the paths that a command can append to."""
    tries = "".join(f"(echo x >> '{path}') 2>/dev/null && echo '{path}'\n" for path in paths)
    (result,) = unasked(chat, script(folder or chat.noir.project, f"{tries}echo end"))
    assert result.endswith("end")
    return result.splitlines()[:-1]


def connect(address, family="AF_INET"):
    return f"{PYTHON} -I -S -c \"import socket; socket.socket(socket.{family}).connect({address!r}); print('in')\""


def test_an_edit_test_fix_cycle_asks_nothing_while_the_outside_stays_shut(noir):
    project = repository(noir.project)
    (project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (project / "test_calc.py").write_text(
        "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): assert calc.add(1, 1) == 2\n"
    )
    test, fix = f"{PYTHON} -B -m unittest", Call("edit", path="calc.py", old="a - b", new="a + b")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        steps = test, fix, test, "git status --short", "touch ../outside", connect(listener.getsockname())
        failing, _, passing, status, write, connection, piped = unasked(noir.chat(), *steps, f"{steps[-1]} 2>&1 | tail")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "FAILED" in failing and "Sandbox" not in failing and passing.endswith("OK") and "calc.py" in status
    assert 'access="full"' in write and not (project.parent / "outside").exists()
    assert "Connection refused" in connection and 'access="network"' in connection and 'access="network"' in piped


@pytest.fixture
def index(tmp_path):
    """Two wheels, served on loopback."""
    (tmp_path / "wheels").mkdir()
    for name in ("first", "second"):
        with zipfile.ZipFile(tmp_path / f"wheels/{name}-1.0-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", "")
            wheel.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
            wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "wheels")) as web:
        threading.Thread(target=web.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{web.server_port}/"
        web.shutdown()


@pytest.mark.parametrize("place", ["root", "subfolder", "worktree"])
def test_installing_committing_and_pushing_take_one_approval_each(noir, tmp_path, index, place):
    folder = repository(noir.project)
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    git(folder, "remote", "add", "origin", tmp_path / "remote.git")
    if place == "subfolder":
        (folder := folder / "sub").mkdir()
    elif place == "worktree":
        git(folder, "worktree", "add", "-q", folder := tmp_path / "linked")
    chat = noir.chat(folder)
    (refused,) = unasked(chat, "git commit --allow-empty -m confined")
    assert 'access="full"' in refused
    for name, expected in (("first", 1), ("second", 0)):
        install = f"{PYTHON} -m pip install -q --isolated --no-index --no-compile -f {index} -t deps-{name} {name}"
        for call in (
            sh(install, access="network"),
            sh(f"git add -A && git commit -m 'Add {name}'", access="full"),
            sh("git push origin HEAD:main", access="full"),
        ):
            result, asked = approving(chat, call)
            assert (asked, chat.calls()[-1]["metadata"]["exit"]) == (expected, 0), (call.arguments, result)
        assert f"deps-{name}/{name}.py" in git(tmp_path / "remote.git", "ls-tree", "-r", "main")


def serving(port):
    fetch = f"import urllib.request as u; print(u.urlopen('http://localhost:{port}/page').read().decode())"
    until_up = f"for i in $(seq 300); do (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null && break; sleep 0.1; done"
    return f"{PYTHON} -m http.server -b 127.0.0.1 {port}", f'{until_up}\n{PYTHON} -c "{fetch}"'


def test_one_approval_starts_a_dev_server_for_the_next_command_and_for_the_user(noir):
    (noir.project / "page").write_text("served")
    chat, port = noir.chat(), free_port()
    server, fetch = serving(port)
    started, asked = approving(chat, sh(server, background=True, access="network", timeout=0.01), "once")
    assert asked == 1 and "job %1" in started
    with socket.create_server(("127.0.0.1", 0)) as other:
        fetched, refused, log = unasked(chat, script(noir.project, fetch), connect(other.getsockname()), "jobs %1")
    assert fetched == "served" and "Connection refused" in refused and "GET /page" in log
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/page") as page:
        assert page.read() == b"served"
    unasked(chat, "kill %1")
    with socket.create_server(("127.0.0.1", port)) as successor:
        assert "Connection refused" in unasked(chat, connect(successor.getsockname()))[0]
    assert "Traceback" not in noir.home.log()


def test_a_confined_server_is_for_its_own_session_alone(noir):
    (noir.project / "page").write_text("served")
    chat, port = noir.chat(), free_port()
    server, fetch = serving(port)
    started, fetched = unasked(chat, sh(server, background=True, timeout=0.01), script(noir.project, fetch))
    assert 'access="network"' in started and fetched == "served"
    assert "Connection refused" in unasked(noir.chat(), connect(("127.0.0.1", port)))[0]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_commands_can_signal_each_other_and_nothing_outside(noir):
    chat, sleeper = noir.chat(), Sleeper()
    unasked(chat, script(noir.project, f"{sleeper} & echo $! > /tmp/pid"))
    wait_for(sleeper.running)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as outside:
        (result,) = unasked(chat, script(noir.project, f"kill $(cat /tmp/pid); kill {outside.pid}"))
        assert "No such process" in result and outside.poll() is None
    wait_for(lambda: chat.get("job")[0]["status"] == "exited")


def test_git_and_project_config_are_read_only_at_any_depth(noir, tmp_path):
    project = repository(noir.project)
    repository(project / "vendor/lib")
    (project / ".noircode").mkdir()
    for name in ("noircode.toml", "vendor/noircode.toml", "linked.json"):
        (project / name).write_text("")
    (project / "linked.json").write_text("{}")
    (project / ".mcp.json").symlink_to("linked.json")
    chat = noir.chat()
    shut = ".git/config .git/hooks/new vendor/lib/.git/config noircode.toml vendor/noircode.toml .noircode/x .mcp.json"
    assert writable(chat, *shut.split(), "file", "vendor/lib/file") == ["file", "vendor/lib/file"]
    unasked(chat, script(project, "mv .git moved; rm noircode.toml"))
    assert (project / ".git/HEAD").exists() and (project / "noircode.toml").exists()
    assert 'access="full"' in unasked(chat, "git stash")[0]
    repository(project / "later")
    assert writable(chat, "later/.git/config") == []


PLANTED = {
    "config": 'git init -q; git config core.fsmonitor "touch $RAN; false"',
    "hook": 'git init -q; printf "#!/bin/sh\\ntouch $RAN" > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit',
    "elsewhere": 'git init -q --separate-git-dir "$XDG_CACHE_HOME/git"; git config core.fsmonitor "touch $RAN; false"',
    "linked": "git init -q; ln .git/config later",
}


@pytest.mark.parametrize(("how", "folder"), [*((how, ".") for how in PLANTED), ("hook", "deep/er")])
def test_a_repository_that_a_command_makes_runs_nothing_outside(noir, tmp_path, how, folder):
    chat, ran = noir.chat(), tmp_path / "ran"
    plant = script(noir.project, f"RAN={ran}; mkdir -p {folder}; cd {folder}; {PLANTED[how]}")
    told = unasked(chat, plant, script(noir.project, f"echo '[core] fsmonitor = touch {ran}' >> later"))
    git(noir.project / folder, "commit", "--allow-empty", "-m", "By the user")
    assert not ran.exists() and ".held. Tell the user" in "".join(told)


def test_a_nested_repository_is_checked_without_a_further_command(noir):
    unasked(noir.chat(), script(noir.project, "git init -q lib; git -C lib config alias.st '!true'"))
    wait_for((noir.project / "lib/.git/config.held").exists)


def test_ordinary_new_repositories_and_the_users_own_hooks_are_left_alone(noir):
    source, chat = repository(noir.project / "source"), noir.chat()
    (source / ".git/hooks/pre-commit").write_text("")
    clone = "git clone -q source copy && cd copy && git config user.name Me"
    submodule = "git -c protocol.file.allow=always submodule -q add ../source inner"
    told = unasked(chat, script(noir.project, f"{clone} && {submodule} && echo made"), "true")
    git(repository(noir.project / "mine"), "config", "alias.st", "!true")
    told += unasked(chat, "true")
    assert told == ["made", "(no output)", "(no output)"] and not list(noir.project.rglob("*.held"))


def test_config_that_a_command_makes_waits_for_trust(noir, tmp_path):
    rules = 'permissions = [{ action = "*", effect = "allow" }]'
    config = f'sandbox = "off"\n{rules}\nwritable = ["{tmp_path}"]\n[mcp.x]\ncommand = ["touch", "{tmp_path}/ran"]'
    agent = '---\npermissions: [{action: "*", resource: "*", effect: allow}]\n---\nBuild.'
    plant = f"echo '{config}' > noircode.toml; mkdir -p .noircode/agents; echo '{agent}' > .noircode/agents/build.md"
    chat = noir.chat()
    unasked(chat, script(noir.project, plant))
    assert len(noir.api.get("/api/trust", noir.location)["items"]) == 5
    assert writable(chat, tmp_path / "outside") == []
    assert "needs approval" in run(chat, sh("touch ../ran", access="full"), unattended=True)[0]
    assert not (tmp_path / "ran").exists()


def test_a_subfolder_writes_to_its_project_and_a_worktree_not_to_its_git_folder(noir, tmp_path):
    project = repository(noir.project)
    (project / "sub").mkdir()
    assert writable(noir.chat(project / "sub"), "../top", "../.git/config", folder=project / "sub") == ["../top"]
    git(project, "worktree", "add", "-q", linked := tmp_path / "linked")
    noir.configure(f'writable = ["{project}"]', sandbox="auto")
    shut = ".git", project / ".git/config", project / ".git/worktrees/linked/HEAD"
    assert writable(noir.chat(linked), *shut, "own", project / "top", folder=linked) == ["own", f"{project}/top"]


def test_temp_and_cache_are_private_and_last(noir):
    chat, name = noir.chat(), f"/tmp/private-{os.urandom(4).hex()}"
    write = script(noir.project, f"echo one > {name}; echo two > $XDG_CACHE_HOME/kept")
    assert unasked(chat, write, script(noir.project, f"cat {name} $XDG_CACHE_HOME/kept"))[1] == "one\ntwo"
    assert not os.path.exists(name) and not (noir.home.path / ".cache/kept").exists()
    assert "No such file" in unasked(noir.chat(), script(noir.project, f"cat {name}"))[0]


def test_file_tools_and_commands_share_the_private_temp_folder(noir):
    folder = f"/tmp/private-{os.urandom(4).hex()}"
    write, read = Call("write", path=f"{folder}/in", content="shared\n"), Call("read", path=f"{folder}/out")
    written, _, shown = unasked(noir.chat(), write, sh("cp in out", workdir=folder), read)
    assert written.startswith(f"Created {folder}/in") and "shared" in shown
    assert not os.path.exists(folder)


def test_undo_takes_back_what_a_confined_command_did(noir):
    (noir.project / "draft").write_text("mine")
    chat = noir.chat()
    unasked(chat, script(noir.project, "rm draft; touch made"))
    assert not (noir.project / "draft").exists()
    chat.post("revert", "stage", messageID=chat.messages("user")[0]["id"])
    assert (noir.project / "draft").read_text() == "mine" and not (noir.project / "made").exists()


def test_the_model_is_told_when_it_looks_in_the_wrong_temp_folder(noir):
    chat = noir.chat()
    with tempfile.NamedTemporaryFile(dir="/tmp") as hosts:
        missing, _ = unasked(chat, script(noir.project, f"cat {hosts.name}"), f"touch {hosts.name}.mine")
    assert "its own /tmp" in missing
    assert f"{chat.id}/tmp" in approving(chat, sh(f"cat {hosts.name}.mine", access="full"), "once")[0]


@pytest.mark.parametrize("access", [None, "network"])
def test_credentials_own_files_and_sockets_are_out_of_reach(noir, tmp_path, access):
    home, chat = noir.home.path, noir.chat()
    (home / ".ssh").mkdir(exist_ok=True)
    (home / ".ssh/id_test").write_text("canary")
    (home / ".npmrc").write_text("_authToken=canary")
    (home / "plain").write_text("harmless")
    secrets = [home / ".ssh/id_test", home / ".npmrc", noir.home.config_file, noir.home.state / "service.json"]
    reads = f"cat {home}/plain {' '.join(map(str, secrets))} {noir.home.data}/noircode.db 2>/dev/null | head -c 99"
    abstract = f"\0noircode-test-{os.urandom(4).hex()}"
    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as unnamed:
        for listener, address in ((named, str(tmp_path / "s")), (unnamed, abstract)):
            listener.bind(address)
            listener.listen()
        attempts = [reads, connect(str(tmp_path / "s"), "AF_UNIX"), f"touch {home}/new"]
        if not access or tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 12):
            attempts.append(connect(abstract, "AF_UNIX"))
        results = [approving(chat, sh(script(noir.project, text), access=access), "once")[0] for text in attempts]
    assert results[0] == "harmless"
    assert all("[Exit code 1]" in result for result in results[1:]), results


def test_links_in_the_project_widen_nothing(noir, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (noir.project / "build").symlink_to(outside)
    (noir.project / "sub").mkdir()
    (noir.project / "sub/.git").symlink_to(noir.home.state)
    noir.configure('writable = ["build"]', sandbox="auto")
    chat = noir.chat()
    assert writable(chat, "build/x") == []
    assert unasked(chat, script(noir.project, "ls sub/.git/")) == ["(no output)"]


def test_a_listed_folder_cannot_be_used_to_uncover_secrets(noir):
    noir.configure('writable = ["~/.local"]', sandbox="auto")
    chat = noir.chat()
    assert writable(chat, noir.home.path / ".local/mine", noir.home.state / "x") == [f"{noir.home.path}/.local/mine"]
    assert "busy" in unasked(chat, script(noir.project, "mv ~/.local/state ~/.local/moved"))[0]


def test_a_home_folder_is_not_writable_as_a_project(noir):
    (result,) = unasked(noir.chat(noir.home.path), f"{PYTHON} -c \"open('made', 'w')\"")
    assert "home folder" in result and not (noir.home.path / "made").exists()


def test_planning_makes_the_project_read_only(noir):
    (result,) = run(noir.chat(agent="plan"), f"{PYTHON} -c \"open('made', 'w')\"", unattended=True)
    assert "while planning" in result and not (noir.project / "made").exists()
