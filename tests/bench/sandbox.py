"""What the sandbox adds to a step that runs one command: python -m tests.bench.sandbox [ROUNDS]"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from noircode.testing import ScriptedModel
from tests.bench.server import gaps, row, tree
from tests.harness import Home, Noir
from tests.tools.shelling import sh

STEPS, WARM_UP = 30, 5
RULES = 'permissions = [{ action = "shell*", effect = "allow" }]'
CASES = {"off": ("off", None), "default": ("auto", None), "network": ("auto", "network")}


def steps(noir, project, sandbox, access):
    noir.configure(RULES, sandbox=sandbox)
    chat = noir.chat(project)
    times = gaps(noir, chat, [sh(f"echo {number}", access=access) for number in range(WARM_UP + STEPS)])
    assert chat.results() == [str(number) for number in range(WARM_UP + STEPS)]
    return times[WARM_UP:]


def compare(noir, project, label, rounds):
    """The cases take turns, so that a change in the machine's load meets them all."""
    times = {name: [] for name in CASES}
    for _ in range(rounds):
        for name, case in CASES.items():
            times[name] += steps(noir, project, *case)
    off, default, network = map(median, times.values())
    row(label, off, default - off, network - off)


def main(rounds=3):
    with tempfile.TemporaryDirectory() as name, ScriptedModel() as model:
        root = Path(name)
        noir = Noir(Home(root / "home"), root, model)
        noir.home.start()
        try:
            noir.configure(sandbox="auto")
            question = {"action": "shell", "resource": "true"}
            if not noir.api.call("POST", "/api/permission/explain", question, noir.location)["sandboxed"]:
                sys.exit("No sandbox works here. See `noircode doctor`.")
            print("| Project | Median step without / added by the sandbox / added with `network` |\n|---|---|")
            for files in (100, 10_000):
                compare(noir, tree(root / f"project{files}", files, 1), f"{files:,} files", rounds)
        finally:
            noir.close()
            noir.home.stop()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
