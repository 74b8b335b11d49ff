"""Drive the interfaces: in this process with Textual's Pilot, or in a real terminal."""

import asyncio
import subprocess
import time
from contextlib import asynccontextmanager

from textual import events

from noircode.client.api import Client
from noircode.client.opening import fetch_opening
from noircode.client.sessions import Choice
from noircode.client.threads import begin
from noircode.tui.app import NoirApp
from noircode.tui.settings import load_settings
from tests.harness import NOIRCODE

PATIENCE = 40


class Piloted:
    """The full screen, headless, on a real server."""

    def __init__(self, app, pilot):
        self.app, self.pilot, self.ui = app, pilot, app.ui

    @property
    def rows(self):
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.rows)

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def loses(self, text):
        await self.until(lambda: text not in self.text)

    async def press(self, *keys):
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await self.pilot.pause(0)

    async def type(self, text):
        await self.press(*text)

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause(0)

    async def send(self, text):
        await self.press(*text, "enter")

    async def turn(self, text="go"):
        """Send a prompt and wait for its turn to end."""
        before = self.turns
        await self.send(text)
        await self.until(lambda: self.turns > before)
        await self.pilot.pause(0)

    @property
    def turns(self):
        return sum(message["type"] == "idle" for message in self.ui.conversation.transcript.messages)

    def locate(self, text):
        y = next(y for y, row in enumerate(self.rows) if text in row)
        return self.rows[y].index(text), y


@asynccontextmanager
async def piloted(noir, size=(80, 24), **flags):
    client, choice = Client(noir.project, noir.home.record()), Choice(**flags)
    app = NoirApp(client, choice, load_settings(), begin(fetch_opening, client, choice))
    async with app.run_test(size=size) as pilot:
        tui = Piloted(app, pilot)
        await tui.until(app.ui.ready.is_set)
        await pilot.pause(0)
        yield tui
        assert not [notice for notice in app.ui.notices if notice.text.startswith("Unexpected")]


class Terminal:
    """`noircode` in a tmux of its own. When it ends, the shell prints its exit code and the terminal's modes."""

    def __init__(self, noir, socket, *arguments, size=(100, 30), env=None):
        self._socket = socket
        variables = noir.home.env | {"TERM": "tmux-256color", "COLORTERM": "truecolor"} | (env or {})
        script = '"$@"; echo "exit $?"; stty -a | tr " " "\\n" | grep -xE -- "-?(icanon|echo)" | xargs echo modes; cat'
        command = ["env", "-i", *(f"{k}={v}" for k, v in variables.items()), "sh", "-c", script, "sh", NOIRCODE]
        self.tmux("new", "-d", f"-x{size[0]}", f"-y{size[1]}", "-c", str(noir.project), *command, *arguments)

    def command(self, *arguments):
        return ["tmux", "-u", "-f", "/dev/null", "-S", self._socket, *arguments]

    def tmux(self, *arguments):
        return subprocess.run(self.command(*arguments), capture_output=True, text=True).stdout

    def screen(self, history=False):
        return self.tmux("capture-pane", "-p", *(("-J", "-S", "-") if history else ()))

    def sees(self, *texts, history=False):
        deadline = time.monotonic() + PATIENCE
        while not all(text in (screen := self.screen(history)) for text in texts):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)

    def write(self, text):
        """In one write, as it is."""
        self.tmux("send-keys", "-l", text)

    def send(self, text):
        self.write(text)
        self.sees(text)
        self.press("Enter")

    def resize(self, columns, rows):
        self.tmux("resize-window", f"-x{columns}", f"-y{rows}")

    def flag(self, name):
        return self.tmux("display", "-p", f"#{{{name}}}").strip()

    @property
    def pid(self):
        return int(subprocess.check_output(["pgrep", "-P", self.flag("pane_pid")]))

    def close(self):
        self.tmux("kill-server")
