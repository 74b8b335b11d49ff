"""`noircode doctor`"""

import os
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple
lazy import asyncio
lazy import shutil
lazy import socket
lazy import sqlite3
lazy import subprocess
lazy from urllib.parse import urlsplit

from typer import Exit

from noircode import __version__
from noircode.cli.commands import new_app
from noircode.cli.config import all_warnings
from noircode.config.paths import config_file, data_folder
from noircode.protocol.text import printable
lazy from noircode.client.api import Client, version_mismatch
lazy from noircode.client.errors import ClientError
lazy from noircode.config.load import load_settings
lazy from noircode.config.schema import Config
lazy from noircode.config.section import ConfigError
lazy from noircode.config.service import running_service
lazy from noircode.providers.registry import Providers
lazy from noircode.store.migrate import migrations
lazy from noircode.workspace.sandbox.probe import sandbox_problem

app = new_app()

_GET_BUBBLEWRAP = """\
Install bubblewrap and util-linux with your package manager, as in `sudo apt install bubblewrap util-linux`.
They need unprivileged user namespaces: Ubuntu 24.04 wants an AppArmor profile for bwrap, and containers
often forbid them (see docs/sandbox.md). Then run `noircode service restart`."""
_GET_SEATBELT = "Sandboxes do not nest on macOS. Run `noircode service restart` from an ordinary terminal."


class Finding(NamedTuple):
    level: Literal["ok", "warn", "fail"]
    text: str
    advice: str = ""


@app.command()
def doctor() -> None:
    """Check that NoirCode has what it needs, and say what to do if not."""
    failed = False
    for name, finding in _examine():
        failed |= finding.level == "fail"
        lines = printable(f"{finding.text}\n{finding.advice}").strip().splitlines()
        print(f"{finding.level:<5} {name:<10}", f"\n{'':17}".join(lines), flush=True)
    if failed:
        raise Exit(1)


def _examine() -> Iterator[tuple[str, Finding]]:
    yield "Python", Finding("ok", f"{sys.version.split()[0]} at {sys.executable}")
    yield "git", _program("git", Finding("fail", "Not found on PATH.", "Install git: search and undo use it."))
    yield "rg", _program("rg", Finding("warn", "Not found on PATH.", "Install ripgrep for faster searches."))
    try:
        settings = load_settings(Path.cwd())
    except ConfigError as error:
        config = Config.model_validate({})
        yield "config", Finding("fail", str(error), "Correct it and run this again; the checks below use the defaults.")
    else:
        config = settings.config
        files = ", ".join(map(str, settings.files)) or f"The defaults; there is no {config_file()}."
        warnings = all_warnings(settings)
        yield "config", Finding("warn" if warnings else "ok", files, "\n".join(warnings))
        yield "model", asyncio.run(_model(config))
    yield "service", _service()
    yield "database", asyncio.run(_postgres(config.database)) if config.database else _sqlite()
    yield "sandbox", asyncio.run(_sandbox(config))
    yield "clipboard", _clipboard()


def _program(name: str, missing: Finding) -> Finding:
    if not (path := shutil.which(name)):
        return missing
    try:
        report = subprocess.run([path, "--version"], input="", capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        return missing._replace(text=f"{path} does not run: {error}")
    return Finding("ok", report.stdout.partition("\n")[0])


async def _model(config: Config) -> Finding:
    """Sends no prompt. A server on this machine is checked to be listening."""
    providers = Providers()
    try:
        ref = await providers.default(config, os.environ)
        await providers.model(ref, config, os.environ)
    except ConfigError as error:
        if config.plugins and config.model:
            return Finding("warn", str(error), "This is no fault if a plugin adds that provider.")
        return Finding("fail", str(error))
    finally:
        await providers.close()
    name, provider = f"{ref['providerID']}/{ref['id']}", config.providers.get(ref["providerID"])
    url = urlsplit(provider.base_url or "" if provider else "")
    if url.hostname in ("localhost", "127.0.0.1", "::1"):
        try:
            socket.create_connection((url.hostname, url.port or socket.getservbyname(url.scheme)), 3).close()
        except OSError, ValueError:
            return Finding(
                "fail", f"{name}: nothing answers at its base_url.", "Start that server, or correct the URL."
            )
    return Finding("ok", name)


def _service() -> Finding:
    if not (service := running_service()):
        return Finding("ok", f"Not running. Version {__version__} starts when it is needed.")
    running = f"Version {service.version} at {service.url} (pid {service.pid})."
    if mismatch := version_mismatch(service):
        return Finding("warn", running, mismatch)
    try:
        Client(service=service).get("/api/info")
    except ClientError as error:
        return Finding("fail", f"{running} {error}", "See `noircode service logs`, then `noircode service restart`.")
    return Finding("ok", running)


def _sqlite() -> Finding:
    path = data_folder() / "noircode.db"
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    if not os.access(nearest, os.W_OK):
        return Finding("fail", f"{nearest} is not writable.", "Correct its owner or permissions.")
    if nearest != path:
        return Finding("ok", f"{path} is made on first use.")
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
            (version,) = database.execute("SELECT coalesce(max(version), 0) FROM noir_migrations").fetchone()
    except sqlite3.Error as error:
        verdict, version = str(error), 0
    if verdict != "ok":
        advice = "Run `noircode service stop` and move it aside; `sqlite3 FILE .recover` may save its sessions."
        return Finding("fail", f"{path}: {verdict}", advice)
    if version > max(migrations()):
        return Finding("fail", f"{path} was written by a newer NoirCode.", "Upgrade NoirCode.")
    if (free := shutil.disk_usage(path).free >> 20) < 200:
        return Finding("warn", f"{path} is on a disk with {free} MB free.", "Make room, or turns will fail.")
    return Finding("ok", f"{path} ({path.stat().st_size / 2**20:.1f} MB)")


async def _postgres(url: str) -> Finding:
    try:
        import asyncpg
    except ImportError:
        return Finding("fail", "`database` is set, and asyncpg is missing.", "Install NoirCode's `postgres` extra.")
    try:
        connection = await asyncpg.connect(url, timeout=5)
    except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        # Only the kind of error: its text can quote the URL, password and all.
        advice = "Check that it is running, and the `database` URL."
        return Finding("fail", f"Cannot connect to PostgreSQL ({type(error).__name__}).", advice)
    await connection.close()
    return Finding("ok", f"PostgreSQL {connection.get_server_version().major}")


async def _sandbox(config: Config) -> Finding:
    mac = sys.platform == "darwin"
    if config.sandbox == "off":
        return Finding("warn", "Off, so commands ask first.", 'Set sandbox = "auto" in the config to use it.')
    if problem := await sandbox_problem():
        return Finding("warn", f"None, so commands ask first: {problem}", _GET_SEATBELT if mac else _GET_BUBBLEWRAP)
    return Finding("ok", f"{'Seatbelt' if mac else 'bubblewrap'} stopped a trial write outside the project.")


def _clipboard() -> Finding:
    usable = {
        "pbcopy": True,
        "wl-copy": os.environ.get("WAYLAND_DISPLAY"),
        "xclip": os.environ.get("DISPLAY"),
        "xsel": os.environ.get("DISPLAY"),
    }
    if name := next((name for name, display in usable.items() if display and shutil.which(name)), None):
        return Finding("ok", name)
    text = "No clipboard program, so copying relies on the terminal (OSC 52)."
    return Finding("warn", text, "On a desktop, install wl-clipboard (Wayland) or xclip (X11).")
