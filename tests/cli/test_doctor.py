import re

import pytest

from noircode.cli.doctor import _sandbox
from noircode.config.schema import Config
from noircode.workspace.sandbox import bubblewrap
from tests.extending import write


def levels(result):
    return {name: level for level, name in re.findall(r"^(ok|warn|fail) +(\S+)", result.stdout, re.MULTILINE)}


def test_a_healthy_set_up_passes(noir):
    noir.configure(sandbox="auto")
    result = noir.cli("doctor")
    found = levels(result)
    assert list(found) == ["Python", "git", "rg", "config", "model", "service", "database", "sandbox", "clipboard"]
    assert {found[name] for name in found if name not in ("rg", "clipboard")} == {"ok"}
    assert result.returncode == 0 and noir.home.record().url in result.stdout


def test_each_fault_comes_with_what_to_do(own_noir):
    own_noir.home.config_file.write_text('sandbx = "off"\n')
    own_noir.home.data.mkdir(parents=True)
    (own_noir.home.data / "noircode.db").write_text("not a database, though long enough to be read as one")
    result = own_noir.cli("doctor", env={"PATH": str(own_noir.project)})
    expected = {"git": "fail", "rg": "warn", "config": "warn", "model": "fail", "database": "fail", "clipboard": "warn"}
    assert result.returncode == 1 and expected.items() <= levels(result).items()
    for advice in ("Install git", "ripgrep", "sandbx", "move it aside", "xclip"):
        assert advice in result.stdout
    assert not (own_noir.home.state / "service.json").exists()


def test_a_broken_config_and_a_model_server_that_is_down_are_named(own_noir):
    own_noir.model.shutdown()
    own_noir.model.server_close()
    assert "nothing answers" in own_noir.cli("doctor").stdout
    own_noir.home.config_file.write_text("sandbox = 3\n")
    result = own_noir.cli("doctor")
    assert levels(result)["config"] == "fail" and str(own_noir.home.config_file) in result.stdout


@pytest.mark.anyio
@pytest.mark.parametrize(("program", "cause"), [(None, "not installed"), ("echo no namespaces; exit 1", "namespaces")])
async def test_without_a_working_sandbox_it_says_how_to_get_one(tmp_path, monkeypatch, program, cause):
    if program:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{program}\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setattr("noircode.workspace.sandbox.probe.new_sandbox", bubblewrap.Bubblewrap)
    monkeypatch.setattr(bubblewrap, "SYSTEM_PATH", str(tmp_path))
    monkeypatch.setattr(bubblewrap, "_program", bubblewrap._program.__wrapped__)
    finding = await _sandbox(Config())
    assert finding.level == "warn" and cause in finding.text and finding.advice


def test_a_clipboard_program_counts_only_if_copying_uses_it(own_noir):
    (own_noir.project / "clip.exe").touch(0o755)
    assert levels(own_noir.cli("doctor", env={"PATH": str(own_noir.project)}))["clipboard"] == "warn"


def test_broken_extensions_and_interface_settings_are_named(noir):
    noir.configure('[tui.keys]\nmodle = "f2"\n[mcp.gone]\ncommand = ["no-such-program"]')
    write(noir.project / ".claude/commands/broken.md", "---\ndescription: open\n")
    for said in (noir.cli("doctor").stdout, noir.cli("config", "check").stderr):
        assert all(cause in said for cause in ("modle", "no-such-program", "broken.md"))
