"""Time the full screen in tmux, from a key to its effect on the screen: python -m tests.bench.tui

Keys go in and screens come out through one control connection, so no process is started while the clock runs.
"""

import subprocess
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from noircode.testing import Say, ScriptedModel
from tests.browser import long_session
from tests.harness import Home, Noir
from tests.tui.driving import PATIENCE, Terminal

SIZES, KEYS, INTERRUPTS = (50, 5000), "zqjx" * 10, 5
REST = 0.07  # seconds between keys; no multiple of the stream's pace
PARAGRAPH = [*["Some ", "**bold** ", "`code` ", "words. "] * 10, "\n\n"]


class Stopwatch:
    def __init__(self, terminal):
        command = terminal.command("-C", "attach", "-f", "no-output,ignore-size")
        self._tmux = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._reply()

    def _reply(self):
        lines = []
        while not (line := self._tmux.stdout.readline()).startswith("%end"):
            assert line and not line.startswith("%error"), lines
            lines = [] if line.startswith("%begin") else [*lines, line]
        return "".join(lines)

    def _ask(self, command):
        print(command, file=self._tmux.stdin, flush=True)
        return self._reply()

    def time(self, key, shown=None):
        """Milliseconds until a text shows, or else until anything changes."""
        time.sleep(REST)
        before, began = self._ask("capture-pane -p"), time.perf_counter()
        self._ask(f"send-keys {key}")
        while (screen := self._ask("capture-pane -p")) == before or (shown or "") not in screen:
            assert time.perf_counter() - began < PATIENCE, screen
            time.sleep(0.0002)
        return (time.perf_counter() - began) * 1000

    def typing(self):
        return [self.time(key, KEYS[:count]) for count, key in enumerate(KEYS, 1)]

    def close(self):
        self._tmux.communicate()


def measure(noir, terminal, watch):
    times = {"key echo": watch.typing()}
    terminal.press("C-u")
    wheel_up = "-H " + b"\x1b[<64;40;10M".hex(" ")
    times["scroll, a notch of the wheel"] = [watch.time(wheel_up) for _ in range(40)]
    terminal.press("End")
    times["scroll, a page"] = [watch.time(key) for key in (["PPage"] * 8 + ["NPage"] * 8) * 2]
    times["Esc to Interrupted"] = []
    for turn in range(INTERRUPTS):
        opening = f"Turn {turn}.\n\n" * 40  # It pushes the last interruption off the screen.
        noir.model.play(Say([opening, *PARAGRAPH * 100, threading.Event()], pause=0.004))
        terminal.send("go on")
        terminal.sees(f"Turn {turn}.", "Some bold")
        if not turn:
            times["key echo while streaming"] = watch.typing()
            terminal.press("C-u")
        times["Esc to Interrupted"].append(watch.time("Escape", "Interrupted"))
    return times


def main():
    columns = []
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        (project := Path(folder, "project")).mkdir()
        noir = Noir(Home(Path(folder, "home")), project, model)
        try:
            noir.home.start()
            for size in SIZES:
                session = long_session(noir, size)
                with closing(Terminal(noir, f"{folder}/{size}", "-s", session, size=(140, 45))) as terminal:
                    terminal.sees(f"Done {size // 4 - 1}")
                    terminal.press("C-Home")  # Every message is then loaded.
                    terminal.sees("Task 0")
                    terminal.press("End")
                    with closing(Stopwatch(terminal)) as watch:
                        columns.append(measure(noir, terminal, watch))
        finally:
            noir.home.stop()
    print("| Median (worst), in ms |", *(f"{size:,} messages |" for size in SIZES))
    print("|---" * (len(SIZES) + 1) + "|")
    for label in sorted(columns[0], key=str.lower):
        print(f"| {label} |", *(f"{median(times[label]):.1f} ({max(times[label]):.1f}) |" for times in columns))


if __name__ == "__main__":
    main()
