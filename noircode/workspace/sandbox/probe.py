"""Choose this platform's sandbox, and find out whether it works."""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

from noircode.workspace.process import Launch
from noircode.workspace.sandbox.bubblewrap import Bubblewrap
from noircode.workspace.sandbox.contract import Policy, Sandbox, SandboxError
from noircode.workspace.sandbox.seatbelt import Seatbelt

_SCRIPT = "echo > allowed && ! (echo > ../forbidden) 2>/dev/null"


def new_sandbox() -> Sandbox:
    return Seatbelt() if sys.platform == "darwin" else Bubblewrap()


async def sandbox_problem() -> str | None:
    """Why commands cannot be confined here, or None if a trial shows that they can."""
    sandbox = new_sandbox()
    try:
        with tempfile.TemporaryDirectory() as name:
            root = Path(name).resolve()
            for folder in ("temp", "project", "hidden"):
                (root / folder).mkdir()
            policy = Policy(root / "temp", [root / "project"], hidden=[root / "hidden"], shown=[root])
            launch = await sandbox.confine(Launch(["/bin/sh", "-c", _SCRIPT], root / "project", {}), policy)
            trial = await asyncio.to_thread(
                subprocess.run,
                launch.argv,
                cwd=launch.cwd,
                env=launch.environment,
                input=b"",
                capture_output=True,
                timeout=10,
            )
    except (SandboxError, OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    finally:
        await sandbox.close()
    if trial.returncode:
        return trial.stderr.decode(errors="replace").strip() or "a trial write was not stopped"
    return None
