import tempfile

import pytest

from tests.tui.driving import PATIENCE, Terminal


@pytest.fixture(autouse=True)
def own_folders(monkeypatch, tmp_path):
    """An interface in this process reads its config and keeps its drafts here."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CONFIG", "DATA", "STATE", "CACHE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path / name.lower()))
    monkeypatch.setenv("NOIRCODE_OFFLINE", "1")
    monkeypatch.setattr("noircode.tui.desk.HOLD_SECONDS", PATIENCE)  # On a busy machine, dialogs open late.
    for name in ("NO_COLOR", "VISUAL", "SSH_CONNECTION", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def tui_config(tmp_path):
    def write(toml):
        (tmp_path / "config/noircode").mkdir(parents=True, exist_ok=True)
        (tmp_path / "config/noircode/noircode.toml").write_text(toml)

    return write


@pytest.fixture
def terminal():
    opened = []
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.

        def open_terminal(noir, *arguments, **options):
            opened.append(Terminal(noir, f"{folder}/{len(opened)}", *arguments, **options))
            return opened[-1]

        yield open_terminal
        for each in opened:
            each.close()
