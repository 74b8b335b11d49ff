"""Time tools and routes on small and large input, and the server under load: python -m tests.bench.server [PART...]"""

import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from statistics import median

from noircode.client.api import session_path
from noircode.testing import Call, Say, ScriptedModel
from tests.harness import Home, Noir, wait_for

WORDS = [f"{a}{b}" for a in ("parse", "load", "emit", "token", "index", "route", "cache") for b in range(300)]


def prose(words, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def timed(work, repeat=5):
    """The median, in milliseconds."""
    times = []
    for _ in range(repeat):
        began = time.perf_counter()
        work()
        times.append((time.perf_counter() - began) * 1000)
    return median(times)


def row(label, *values, unit="ms"):
    print(f"| {label} | " + " / ".join(f"{value:,.1f}" for value in values) + f" {unit} |", flush=True)


def memory(noir, label):
    time.sleep(3)
    status = Path(f"/proc/{noir.home.record().pid}/smaps_rollup").read_text()
    row(label, int(status.split("Rss:")[1].split()[0]) / 1024, unit="MB")


def gaps(noir, chat, calls):
    """Milliseconds from each call's request to the next request."""
    arrivals, steps = [], iter([*calls, "Done."])

    def reply(request):
        arrivals.append(time.perf_counter())
        noir.model.requests.clear()
        return next(steps)

    noir.model.fallback = reply
    prompt = chat.prompt(options={"auto": True})
    assert wait_for(lambda: chat.events.endings.get(prompt), 1000)["type"] == "session.execution.succeeded"
    return [(later - earlier) * 1000 for earlier, later in pairwise(arrivals)]


def tree(folder, files, lines):
    for number in range(files):
        path = folder / f"package{number // 200}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"def function{number}():\n    return '{prose(40, number)}'\n")
    (folder / "big.py").write_text("".join(f"value{number} = {number}\n" for number in range(lines)))
    subprocess.run("git init -q && git add .", shell=True, cwd=folder, check=True)
    return folder


def tools(noir):
    def patch(n):
        return f"*** Begin Patch\n*** Update File: big.py\n@@\n-value{n} = {n}\n+value{n} = None\n*** End Patch"

    cases = {
        "read the last lines": lambda n, size: Call("read", path="big.py", offset=size * 10 - 50 - n),
        "edit one line": lambda n, size: Call(
            "edit", path="big.py", old=f"value{n + 5} = {n + 5}\n", new=f"v{n} = 0\n"
        ),
        "edit that misses": lambda n, size: Call("edit", path="big.py", old=f"valeu{n + 77} = 7\n", new="x"),
        "patch one line": lambda n, size: Call("patch", patch=patch(n + 500)),
        "write the file": lambda n, size: Call("write", path=f"new{n}.py", content="x = 1\n" * size * 10),
        "grep": lambda n, size: Call("grep", pattern=f"function{n}7\\b"),
        "glob": lambda n, size: Call("glob", pattern=f"**/module{n}7*.py"),
        "shell printing the file": lambda n, size: Call("shell", command=f"cat big.py; echo {n}"),
    }
    folders = {size: tree(noir.project / str(size), size, size * 10) for size in (200, 2000, 20_000)}
    print("| **Tool step at 200 / 2,000 / 20,000 files, one of them with ten times as many lines** | |")
    for label, call in cases.items():
        runs = (gaps(noir, noir.chat(folder), [call(n, size) for n in range(5)]) for size, folder in folders.items())
        row(label, *map(median, runs))
    queries = ({"location[directory]": str(folder), "query": "pk3mod77"} for folder in folders.values())
    row("`GET /fs/find`", *(timed(lambda query=query: noir.api.get("/api/fs/find", query)) for query in queries))


def long_session(noir):
    (noir.project / "a.txt").write_text(prose(100))
    noir.configure(context=200_000)
    chats, steps = [], []
    for count in (50, 500, 5000):
        chats.append(noir.chat())
        steps.append(median(gaps(noir, chats[-1], [Call("read", path="a.txt", limit=n + 1) for n in range(count)])))
        noir.model.reset()
    print("| **A session of 50 / 500 / 5,000 steps** | |")
    row("one step", *steps)
    for route in ("", "state", "message", "usage", "diff", "export"):
        label = f"`GET /session/ID/{route}`".replace("/`", "`")
        row(label, *(timed(lambda chat=chat, route=route: chat.get(*filter(None, [route]))) for chat in chats))
    row("`POST /session/ID/fork`", *(timed(lambda chat=chat: chat.post("fork"), 1) for chat in chats))
    row("one more turn", *(timed(chat.turn) for chat in chats))
    row("`GET /stats`, all three", timed(lambda: noir.api.get("/api/stats")))
    row("`DELETE /session/ID`", *(timed(lambda chat=chat: chat.call("DELETE"), 1) for chat in chats))


def many_sessions(noir):
    api, location, made, columns = noir.api, {"directory": str(noir.project)}, 0, []
    for count in (1000, 10_000):
        for number in range(made, count):
            texts = (prose(60, number * 4 + part) for part in range(4))
            messages = [
                {"id": f"msg_{n}", "type": "user", "time": {"created": 1}, "text": t} for n, t in enumerate(texts)
            ]
            api.post(
                "/api/session/import", {"location": location, "info": {"title": f"T{number}"}, "messages": messages}
            )
        made = count
        columns.append(
            {
                "list the newest 50": timed(lambda: api.get("/api/session", {"parentID": "null"})),
                "list all": timed(lambda: api.get("/api/session", {"limit": 10_000})),
                "find by title": timed(lambda: api.get("/api/session", {"search": "no such title"})),
                "first search, which indexes": timed(lambda: api.get("/api/search", {"query": "parse17 load2"}), 1),
                "full-text search": timed(lambda: api.get("/api/search", {"query": "token17 cache299"})),
            }
        )
    print("| **1,000 / 10,000 sessions** | |")
    for label in columns[0]:
        row(label, *(column[label] for column in columns))


def streaming(noir):
    noir.model.fallback = Say(["word "] * 500, pause=0.004)

    def at_once(sessions):
        chats = [noir.chat() for _ in range(sessions)]
        with ThreadPoolExecutor(sessions) as pool:
            return timed(lambda: list(pool.map(lambda chat: chat.turn(), chats)), 1)

    def followed(subscribers):
        chat = noir.chat()
        streams = [noir.follow(chat.id) for _ in range(subscribers)]
        return timed(lambda: [chat.turn(), *(events.wait("session.execution.succeeded") for events in streams)], 1)

    print("| **500 deltas 4 ms apart** | |")
    row("in 1 / 5 / 50 sessions at once", *map(at_once, (1, 5, 50)))
    row("to 1 / 10 / 100 subscribers", *map(followed, (1, 10, 100)))


def routes(noir):
    chat = noir.chat()
    print("| **Other routes** | |")
    for route in ("info", "agent", "model", "skill", "command", "mcp", "location"):
        row(f"`GET /{route}`", timed(lambda route=route: noir.api.get(f"/api/{route}", noir.location)))
    row("`POST /session`", timed(lambda: noir.api.post("/api/session", {"location": {"directory": str(noir.project)}})))
    prompts = (timed(lambda size=size: chat.prompt("x" * size, delivery="queue"), 3) for size in (10**4, 10**5, 10**6))
    row("`POST /session/ID/prompt` of 10 kB / 100 kB / 1 MB", *prompts)
    noir.api.call("DELETE", session_path(chat.id))


def main(names):
    parts = [
        part for part in (tools, routes, long_session, many_sessions, streaming) if not names or part.__name__ in names
    ]
    with tempfile.TemporaryDirectory() as root, ScriptedModel() as model:
        home = Home(Path(root, "home"))
        home.start()
        print("| | |\n|---|---|")
        try:
            for part in parts:
                Path(root, part.__name__).mkdir()
                noir = Noir(home, Path(root, part.__name__), model)
                if part is parts[0]:
                    noir.chat().turn()
                    memory(noir, "Idle server after one turn")
                part(noir)
                noir.close()
                model.reset()
            memory(noir, "**Idle server after all of this**")
        finally:
            home.stop()


if __name__ == "__main__":
    main(sys.argv[1:])
