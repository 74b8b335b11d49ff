import pytest

from noircode.testing import Call


def system(noir):
    return noir.model.requests[-1]["messages"][0]["content"]


def test_instructions_load_from_the_config_and_from_the_root_down(noir):
    (noir.project / ".git").mkdir()
    (noir.project / "app").mkdir()
    (noir.project / "AGENTS.md").write_text("Root rule.")
    (noir.project / "CLAUDE.md").write_text("Shadowed rule.")
    (noir.project / "app/CLAUDE.md").write_text("App rule.")
    noir.configure('instructions = ["Config rule."]')
    noir.chat(noir.project / "app").turn()
    assert 0 < system(noir).index("Config rule.") < system(noir).index("Root rule.") < system(noir).index("App rule.")
    assert "Shadowed" not in system(noir)


def test_claude_md_imports_markdown_from_inside_the_project(noir):
    (noir.project / "docs").mkdir()
    (noir.project / "CLAUDE.md").write_text("See @docs/a.md, not `@quoted.md`, @gone.md, @../out.md or @key.md.")
    (noir.project / "docs/a.md").write_text("First rule. (@b.md)")
    (noir.project / "docs/b.md").write_text("Second rule. @a.md")
    for name in ("quoted.md", "../out.md", ".env"):
        (noir.project / name).write_text("canary words")
    (noir.project / "key.md").symlink_to(".env")
    noir.chat().turn(auto=True)
    assert [system(noir).count(text) for text in ("First rule.", "Second rule.", "canary")] == [1, 1, 0]


def test_a_subfolder_speaks_once_work_reaches_it(noir):
    (noir.project / "lib").mkdir()
    (noir.project / "lib/AGENTS.md").write_text("Lib rule.")
    (noir.project / "lib/a.py").write_text("x = 1\n")
    noir.chat().turn(Call("read", path="lib/a.py"), Call("read", path="lib/a.py"), "ok")
    assert [str(request).count("Lib rule.") for request in noir.model.requests] == [0, 1, 1]


@pytest.mark.parametrize(("name", "encoding"), [("agents.md", "utf-8-sig"), ("Agents.MD", "utf-16")])
def test_a_file_as_people_save_it_reads_the_same(noir, name, encoding):
    (noir.project / name).write_bytes("\r\nCrème first.\r\nThen café.\r\n".encode(encoding))
    noir.chat().turn()
    assert ":\nCrème first.\nThen café." in system(noir)


@pytest.mark.parametrize("target", [".env", "../outside.txt"])
def test_a_link_to_a_secret_or_out_of_the_project_is_not_followed(noir, target):
    (noir.project / target).write_text("canary words")
    (noir.project / "AGENTS.md").symlink_to(target)
    noir.chat().turn(auto=True)
    assert "canary" not in system(noir)
