"""A real server in a home folder of its own, a project, and a scripted model."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from noircode.client.api import Client, session_path
from noircode.client.feed import Feed
from noircode.config.service import ALLOCATOR, Service
from noircode.protocol.events import TURN_ENDINGS
from noircode.protocol.transcript import calls_of

NOIRCODE = str(Path(sys.executable).with_name("noircode"))


def wait_for(condition, seconds=60):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


class Home:
    """One user's files and background server."""

    def __init__(self, path):
        self.path = path
        self.config_file = path / ".config/noircode/noircode.toml"
        self.data = path / ".local/share/noircode"
        self.state = path / ".local/state/noircode"
        self.config_file.parent.mkdir(parents=True)
        self.env = {
            "HOME": str(path),
            "XDG_CONFIG_HOME": str(path / ".config"),
            "XDG_DATA_HOME": str(path / ".local/share"),
            "XDG_STATE_HOME": str(path / ".local/state"),
            "XDG_CACHE_HOME": str(path / ".cache"),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "NOIRCODE_OFFLINE": "1",
        }
        self._process = None

    def record(self):
        return Service(**json.loads((self.state / "service.json").read_text()))

    def start(self, **env):
        """Start the server, as a client would."""
        self.state.mkdir(parents=True, exist_ok=True, mode=0o700)
        with (self.state / "service.log").open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "noircode.server"],
                env=self.env | ALLOCATOR | env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        with self._process.stdout as report:
            assert b'"url"' in (line := report.readline()), f"{line}\n{self.log()}"

    def running(self):
        return self._process is not None and self._process.poll() is None

    def stop(self, how=signal.SIGTERM):
        """End the server, whoever started it."""
        if self.running():
            self._process.send_signal(how)
            self._process.wait(30)
            return
        with suppress(FileNotFoundError, ProcessLookupError):
            pid = self.record().pid
            if not (self._process and pid == self._process.pid):
                os.kill(pid, how)
                wait_for(lambda: not alive(pid))

    def kill(self):
        self.stop(signal.SIGKILL)

    def log(self):
        return (self.state / "service.log").read_text()


class Events(list):
    """Events as they arrive."""

    def __init__(self, feed):
        self._feed, self.endings = feed, {}
        self._thread = threading.Thread(target=self._collect, daemon=True)
        self._thread.start()
        wait_for(lambda: len(self))

    def _collect(self):
        with suppress(Exception):  # Tests take the server away on purpose.
            for batch in self._feed:
                self.extend(batch)
                self.endings.update((e["data"]["inboxID"], e) for e in batch if e["type"] in TURN_ENDINGS)

    def close(self):
        self._feed.close()

    def types(self):
        return [event["type"] for event in self]

    def of(self, type):
        """The data of each event of one type."""
        return [event["data"] for event in self if event["type"] == type]

    def wait(self, type, count=1):
        """The data of the `count`th event of a type."""
        wait_for(lambda: len(self.of(type)) >= count)
        return self.of(type)[count - 1]


class Chat:
    """One session, followed from the moment it was opened."""

    def __init__(self, noir, id):
        self.noir, self.id = noir, id
        self.events = noir.follow(id)

    def call(self, method, *route, body=None, query=None):
        return self.noir.api.call(method, session_path(self.id, *route), body, query)

    def get(self, *route, **query):
        return self.call("GET", *route, query=query)

    def post(self, *route, **body):
        return self.call("POST", *route, body=body)

    def prompt(self, text="go", **fields):
        """Send a prompt and return its id at once."""
        return self.post("prompt", text=text, **fields)["id"]

    def wait(self, prompt_id):
        """The event that ended a prompt's turn."""
        return wait_for(lambda: self.events.endings.get(prompt_id), 100)

    def turn(self, *steps, text="go", outcome="succeeded", **options):
        """Play the steps for one prompt, with turn options such as `auto=True`; return the ending's data."""
        self.noir.model.play(*steps)
        ending = self.wait(self.prompt(text, options=options))
        assert ending["type"] == f"session.execution.{outcome}", ending["data"]
        return ending["data"]

    def asked(self, count=1):
        return self.events.wait("permission.asked", count)

    def reply(self, request, decision="once", **fields):
        self.post("permission", request["id"], "reply", decision=decision, **fields)

    def messages(self, type=None):
        return [message for message in self.get("message", limit=10_000) if type in (None, message["type"])]

    def calls(self):
        """The state of each tool call: its `status`, `metadata`, and `content` or `error`."""
        return [call["state"] for message in self.messages("assistant") for call in calls_of(message)]

    def results(self):
        """What the model was told of each call."""
        return [
            state["error"]["message"] if "error" in state else state["content"][0]["text"] for state in self.calls()
        ]


class Noir:
    def __init__(self, home, project, model):
        self.home, self.project, self.model = home, project, model
        self._followed, self._processes = [], []
        self.configure()

    def configure(self, toml="", *, sandbox="off", context=1_000_000, output=4000, model=""):
        """Write the user's config. `toml` follows the top-level keys, and `model` those of the model's table."""
        self.home.config_file.write_text(
            f'model = "local/scripted"\nsandbox = "{sandbox}"\n{toml}\n'
            f'[providers.local]\napi = "openai-chat"\nbase_url = "{self.model.url}"\napi_key = "none"\n'
            f"[providers.local.models.scripted]\ncontext = {context}\noutput = {output}\n{model}\n"
        )

    @property
    def api(self):
        """A client of the server as it is now. It never starts one."""
        return Client(service=self.home.record())

    @property
    def location(self):
        return {"location[directory]": str(self.project)}

    def chat(self, directory=None, **fields):
        body = {"location": {"directory": str(directory or self.project)}, "title": "Test", **fields}
        return Chat(self, self.api.post("/api/session", body)["id"])

    def follow(self, session_id=None, after=None, api=None):
        self._followed.append(Events(Feed(api or self.api, session_id, after)))
        return self._followed[-1]

    def spawn(self, *arguments, env=None, **options):
        """Start the `noircode` command in the project."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        options = {"cwd": self.project, **pipes, **options}
        self._processes.append(subprocess.Popen([NOIRCODE, *arguments], env=self.home.env | (env or {}), **options))
        return self._processes[-1]

    def cli(self, *arguments, input=None, **options):
        """Run the `noircode` command to its end."""
        process = self.spawn(*arguments, **options, **({} if input is None else {"stdin": subprocess.PIPE}))
        stdout, stderr = process.communicate(input, timeout=100)
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def close(self):
        for events in self._followed:
            events.close()
        for process in self._processes:
            with process:
                process.kill()

    def delete_sessions(self):
        for session in self.api.get("/api/session", {"parentID": "null", "limit": 10_000}):
            self.api.call("DELETE", session_path(session["id"]))
