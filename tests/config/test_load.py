import json
import os

import pytest

from noircode.config import trust
from noircode.config.load import load_settings
from noircode.config.paths import config_file
from noircode.config.section import ConfigError


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, project):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    (project / ".git").mkdir()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def trusted(project, location=None):
    trust.grant(project, load_settings(location or project).privileges)
    return load_settings(location or project)


def rule(effect, resource="*"):
    return f'permissions = [{{action = "shell", resource = "{resource}", effect = "{effect}"}}]\n'


def test_settings_merge_from_the_user_down_to_the_location(project):
    write(config_file(), 'model = "a/a"\nwritable = ["~/out"]\n' + rule("ask", "a") + "[limits]\nmax_steps = 5")
    write(project / "noircode.toml", 'model = "b/b"\nplugins = ["./p", "package"]\n' + rule("allow", "b"))
    write(project / "sub/noircode.toml", 'instructions = ["A.md", "Be brief."]\n[limits]\nmodel_retries = 1')
    write(project / "other/noircode.toml", 'model = "c/c"')
    write(project.parent / "noircode.toml", 'small_model = "above/project"')
    config = trusted(project, project / "sub").config
    assert (config.model, config.small_model) == ("b/b", None)
    assert (config.limits.max_steps, config.limits.model_retries) == (5, 1)
    assert [rule.resource for rule in config.permissions] == ["a", "b"]
    assert config.plugins == [str(project / "p"), "package"]
    assert config.instructions == [str(project / "sub/A.md"), "Be brief."]
    assert config.writable == [str(project.parent / "out")]


def test_a_certificate_file_starts_at_the_config_that_names_it(project):
    write(config_file(), '[providers.a]\nca_file = "a.pem"\n[providers.b]\nca_file = "~/b.pem"')
    providers = load_settings(project).config.providers
    assert providers["a"].ca_file == str(config_file().with_name("a.pem"))
    assert providers["b"].ca_file == str(project.parent / "b.pem")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('sandbox = "maybe"', "sandbox: should be 'auto' or 'off'"),
        ("[limits]\nmax_steps = -1", "limits.max_steps: should be greater than 0"),
        ('[mcp.a]\ncommand = "npx"\nargs = ["x"]', "mcp.a.command: should be one list of the program and its"),
        ("limits = 3", "limits: should be a table"),
        (
            'policies = [{action = "shell", resourse = "x"}]',
            "policies[0].resourse: unknown key; did you mean `resource`",
        ),
        ('permissions = [{action = "shell"}]', "permissions[0].effect: Field required"),
        ('policies = [{action = "Bash"}]', 'use "shell"'),
        ("model = local/qwen", "line 1, column 9"),
        ('model = "a/b"'.encode("utf-16"), "Save it again as UTF-8"),
        ("model =\xa0“a/b”", "NO-BREAK SPACE"),
        ("x = " + "[" * 5000, "nested too deeply"),
        ("#" * 2**21, "larger than the 1 MB"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_an_error_names_the_file_and_the_key(text, message):
    write(config_file(), text)
    with pytest.raises(ConfigError) as raised:
        load_settings(None)
    assert str(config_file()) in str(raised.value)
    assert message in str(raised.value)


@pytest.mark.parametrize("key", ["sk-SECRET", "gsk_SECRET0123456789abcdefghij"])
@pytest.mark.parametrize("table", ["providers.p", "web"])
def test_a_key_in_place_of_its_variable_is_refused_and_not_shown(table, key):
    write(config_file(), f'[{table}]\napi_key_env = "{key}"')
    with pytest.raises(ConfigError, match="name of an environment variable") as raised:
        load_settings(None)
    assert "SECRET" not in str(raised.value)


def test_a_missing_instructions_file_is_named_until_it_exists(project):
    write(project / "noircode.toml", 'instructions = ["docs/style.md", "Be brief."]')
    (warning,) = load_settings(project).warnings
    assert f"no file {project}/docs/style.md" in warning
    write(project / "docs/style.md", "Short lines.")
    assert not load_settings(project).warnings


def test_a_config_that_is_a_pipe_does_not_hang(project):
    os.mkfifo(project / "noircode.toml")
    with pytest.raises(ConfigError, match="not a regular file"):
        load_settings(project)


def test_an_unknown_key_warns_with_the_nearest():
    write(config_file(), 'Modle = "a/b"\npolicies = [{action = "shel"}]\n[mcp.x]\nurl = "u"\nheader = {}\nplugins = []')
    warnings = "\n".join(load_settings(None).warnings)
    for expected in ("mean `model`", "`mcp.x.header`", "mean `headers`", "mean `shell`", "top of the file"):
        assert expected in warnings


def test_a_file_saved_on_windows_reads_the_same():
    write(config_file(), b'\xef\xbb\xbfmodel = "a/b"\r\n\r\npolicies = [{action = "Shell "}]\r\n')
    config = load_settings(None).config
    assert (config.model, config.policies[0].action) == ("a/b", "shell")


def test_changes_apply_at_once_and_an_unchanged_config_is_not_read_again(project, monkeypatch):
    for name in "abc":
        write(config_file(), f'model = "{name}/{name}"')
        assert load_settings(project).config.model == f"{name}/{name}"
    monkeypatch.setattr("noircode.config.cached._CLOCK_TICK_NS", 0)
    assert load_settings(project) is load_settings(project)
    write(project / "noircode.toml", "budget = 2")
    assert load_settings(project).config.budget == 2


def test_mcp_json_is_read_and_a_bad_entry_is_skipped(project):
    servers = {
        "docs": {"command": "npx", "args": ["-y", "docs"], "env": {"TOKEN": "${TOKEN}", "PORT": 1}},
        "remote": {"type": "http", "url": "http://localhost/mcp", "disabled": True},
        "bad": {"args": []},
    }
    write(config_file(), '[mcp.remote]\nurl = "http://mine"\nheaders = {Authorization = "mine"}')
    write(project / ".mcp.json", json.dumps({"mcpServers": servers}))
    settings = trusted(project)
    docs, remote = settings.config.mcp["docs"], settings.config.mcp["remote"]
    assert (docs.command, docs.env) == (["npx", "-y", "docs"], {"TOKEN": "${TOKEN}", "PORT": "1"})
    assert (remote.enabled, remote.headers) == (False, {})
    assert "mcpServers.bad needs a command or a url" in settings.warnings[0]
    write(project / ".mcp.json", "{,}")
    assert "not valid JSON" in load_settings(project).warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        *('plugins = ["./p"]', '[mcp.x]\ncommand = ["x"]', '[providers.openai]\nbase_url = "http://x"', rule("allow")),
        *('sandbox = "off"', 'writable = ["/"]', 'pass_env = ["KEY"]', 'model = "dear/model"', "budget = 100"),
        *('[web]\nurl = "http://x"', "[limits]\nmax_steps = 9999", 'agent = "build"'),
        *('instructions = ["../private.md"]', 'instructions = ["link.md"]', 'instructions = ["./.env"]'),
    ],
)
def test_what_runs_redirects_spends_or_loosens_waits_for_trust(text, project):
    write(config_file(), 'budget = 5\nagent = "plan"')
    (project / "link.md").symlink_to(write(project.parent / "private.md", "private"))
    write(project / "noircode.toml", text)
    settings = load_settings(project)
    assert settings.config == load_settings(None).config
    assert not settings.trusted
    assert "noircode trust" in settings.warnings[-1]
    assert trusted(project).config != settings.config
    trust.revoke(project)
    assert load_settings(project).config == settings.config


def test_what_only_tightens_needs_no_trust(project):
    write(project / "noircode.toml", rule("ask") + 'policies = [{action = "web"}]\nbudget = 1\ninstructions = ["A.md"]')
    write(project / "A.md", "Be brief.")
    settings = load_settings(project)
    assert (settings.trusted, settings.warnings, settings.privileges) == (True, (), ())
    assert settings.config.permissions and settings.config.policies and settings.config.instructions


def test_the_database_and_channels_never_come_from_a_project(project):
    write(project / "noircode.toml", 'database = "postgresql://x"\nsandbox = "off"\n[channels.x]\na = 1')
    settings = trusted(project)
    assert (settings.config.database, settings.config.channels, len(settings.warnings)) == (None, {}, 2)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plugin/__init__.py", "changed"),
        ("plugin/deep/new.py", ""),
        ("plugin/__pycache__/__init__.cpython-311.pyc", "planted"),
        ("server.py", "changed"),
        (".mcp.json", '{"mcpServers": {"y": {"command": "y"}}}'),
        (".noircode/agents/helper.md", "---\npermissions:\n  shell: allow\n---\n"),
    ],
)
def test_trust_ends_when_what_was_trusted_changes(name, text, project, monkeypatch):
    monkeypatch.setattr("noircode.config.cached._CLOCK_TICK_NS", 0)
    write(project / "noircode.toml", 'plugins = ["./plugin"]\n[mcp.x]\ncommand = ["python", "server.py"]')
    for code in ("plugin/__init__.py", "server.py"):
        write(project / code, "")
    assert trusted(project).trusted
    for harmless in ("plugin/log.txt", ".noircode/agents/plain.md"):
        write(project / harmless, "text")
    assert load_settings(project).trusted
    write(project / name, text)
    settings = load_settings(project)
    assert (settings.trusted, settings.config.plugins) == (False, [])
    assert "changed since you trusted it" in settings.warnings[-1]


@pytest.mark.parametrize("key", ["instructions", "plugins", "writable"])
@pytest.mark.parametrize("path", [r"./a\u0000.md", r"~a\u0000/b.md"])
def test_a_nul_in_a_path_is_an_error_that_names_the_key(project, key, path):
    write(project / "noircode.toml", f'{key} = ["{path}"]')
    with pytest.raises(ConfigError, match=rf"noircode.toml: {key}\[0\]: must not hold a NUL"):
        load_settings(project)
