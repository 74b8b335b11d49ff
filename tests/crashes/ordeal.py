"""A turn that edits, runs a command, asks and delegates, then a compaction and an undo, with a crash on the way."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from noircode.client.api import session_path
from noircode.client.errors import ApiError, Unreachable
from noircode.protocol.transcript import Transcript, calls_of
from noircode.testing import Call, Say
from tests.harness import Home, Noir, wait_for

SESSION, PROMPT = "ses_ordeal", "msg_prompt"
BEFORE, AFTER = "old\n" + "filler\n" * 20_000, "new\n" + "filler\n" * 20_000
SCRIPTS = {
    "parent": [
        Say(["Edit", "ing."], calls=[Call("edit", path="a.txt", old="old", new="new")]),
        Call("shell", command="echo ran >> ../marks; echo made > made.txt"),
        Call("question", questions=[{"question": "Go on?"}]),
        Call("subagent", agent="general", description="Help", prompt="child"),
        "All done.",
    ],
    "child": [Call("write", path="child.txt", content="from the child\n"), "Helped."],
}


def reply(request):
    """Like a real model, it goes by what it is shown."""
    roles = [message["role"] for message in request["messages"]]
    return SCRIPTS[request["messages"][roles.index("user")]["content"]][roles.count("tool")]


@contextmanager
def zygote():
    command = [sys.executable, Path(__file__).with_name("zygote.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process


class Ordeal:
    """The first server dies at a commit boundary, or after some seconds. The second finishes the work."""

    def __init__(self, zygote, folder, model, boundary=None, seconds=None):
        (folder / "project").mkdir(parents=True)
        self.noir, self._zygote = Noir(Home(folder / "home"), folder / "project", model), zygote
        self._boundary, self._seconds = boundary, seconds
        self._pid, self._finished, self.crashed, self._seen_at_crash = None, False, False, BEFORE
        model.fallback = reply

    def run(self):
        """Check everything that must hold, and say whether the server was killed."""
        (self.noir.project / "a.txt").write_text(BEFORE)
        self._start(self._boundary)
        self._api = self.noir.api
        supervisor = threading.Thread(target=self._supervise)
        timer = threading.Timer(self._seconds or 1000, self._signal, (self._pid, signal.SIGKILL))
        try:
            supervisor.start()
            timer.start()
            self._work(timer)
        finally:
            timer.cancel()
            self._finished = True
            self.noir.close()
            while supervisor.is_alive():
                self._signal(self._pid, signal.SIGTERM)
                supervisor.join(0.2)
        with closing(sqlite3.connect(self.noir.home.data / "noircode.db")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return self.crashed

    def _signal(self, pid, how):
        with suppress(ProcessLookupError):
            os.kill(pid, how)

    def _start(self, boundary):
        print(json.dumps({"env": self.noir.home.env, "boundary": boundary}), file=self._zygote.stdin, flush=True)
        self._pid = int(self._zygote.stdout.readline())

    def _supervise(self):
        while self._zygote.stdout.readline() and not self._finished:
            self.crashed, self._seen_at_crash = True, (self.noir.project / "a.txt").read_text()
            self._start(None)

    def _call(self, method, path, body=None):
        def attempt():
            with suppress(Unreachable):
                return [self._api.call(method, path, body)]

        return wait_for(attempt)[0]

    def _answer_until_idle(self):
        def idle():
            state = self._call("GET", session_path(SESSION, "state"))
            replies = [("permission", request["id"], {"decision": "once"}) for request in state["permissions"]]
            replies += [("form", form["id"], {"answer": {"q1": "Yes."}}) for form in state["forms"]]
            for kind, id, body in replies:
                with suppress(ApiError):  # The crash may have swallowed the reply to an answer that was stored.
                    self._call("POST", session_path(SESSION, kind, id, "reply"), body)
            return state["session"]["status"] == "idle" and not state["inbox"] and state

        state = wait_for(idle)
        assert state["session"]["outcome"] == "succeeded", state["messages"][-1]
        return state

    def _work(self, timer):
        project = self.noir.project
        events = self.noir.follow(SESSION, after="0", api=self._api)
        self._call("POST", "/api/session", {"id": SESSION, "title": "T", "location": {"directory": str(project)}})
        self._call("POST", session_path(SESSION, "prompt"), {"id": PROMPT, "text": "parent"})
        messages = self._answer_until_idle()["messages"]
        calls = [call for message in messages if message["type"] == "assistant" for call in calls_of(message)]
        failures = [(call["name"], call["state"]["error"]["type"]) for call in calls if "error" in call["state"]]
        marks = project.with_name("marks")
        assert [message["id"] for message in messages if message["type"] == "user"] == [PROMPT]
        assert [call["name"] for call in calls] == ["edit", "shell", "question", "subagent"]
        assert failures in ([], [("shell", "tool.unknown")]), calls
        assert (marks.read_text() if marks.exists() else "") in (("", "ran\n") if failures else ("ran\n",))
        assert (project / "a.txt").read_text() == AFTER
        assert (project / "child.txt").read_text() == "from the child\n"

        self._call("POST", session_path(SESSION, "compact"), {"id": "msg_compact"})
        summaries = [m["status"] for m in self._answer_until_idle()["messages"] if m["type"] == "compaction"]
        assert summaries in (["completed"], ["failed", "completed"])

        self._call("POST", session_path(SESSION, "revert", "stage"), {"messageID": PROMPT})
        timer.cancel()
        assert {path.name: path.read_text() == BEFORE for path in project.iterdir()} == {"a.txt": True}
        assert self._seen_at_crash in (BEFORE, AFTER)
        self._check_events(events)

    def _check_events(self, events):
        """The client has each stored event once, and builds from them just what the server has."""
        state = self._call("GET", session_path(SESSION, "state"))
        events.wait("session.revert.staged")
        ours = [event for event in events if event["data"].get("sessionID") == SESSION]
        numbers = [event["durable"]["seq"] for event in ours if "durable" in event]
        assert numbers == list(range(len(numbers)))
        transcript = Transcript(json.loads(json.dumps(state["session"])))
        for event in ours:
            transcript.apply(event)
        assert transcript.messages == state["messages"]
