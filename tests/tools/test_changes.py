"""`edit`, `write` and `patch`, through a real server."""

import subprocess

import pytest

from noircode.testing import Call
from tests.harness import wait_for

ASK = 'permissions = [{ action = "edit", resource = "*", effect = "ask" }]'


def run(noir, *calls, **options):
    chat = noir.chat()
    chat.turn(*calls, "Done.", **options)
    return chat


def files(folder, contents=None):
    for name, data in (contents or {}).items():
        (folder / name).write_bytes(data)
    paths = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def patch(body):
    return Call("patch", patch=f"*** Begin Patch\n{body}\n*** End Patch")


def statuses(chat):
    return [state["status"] for state in chat.calls()]


def test_line_endings_stay_and_no_change_is_an_error(noir):
    files(noir.project, dict.fromkeys("abc", b"red\r\ngreen\r\nblue\n"))
    chat = run(
        noir,
        Call("edit", path="a", old="red\ngreen", new="red\nteal"),
        patch("*** Update File: b\n@@\n red\n-green\n+teal"),
        Call("write", path="c", content="red\nteal\nblue\n"),
        Call("edit", path="a", old="red\r\nteal", new="red\nteal"),
        patch("*** Update File: b\n-red\n+red"),
    )
    assert files(noir.project) == dict.fromkeys("abc", b"red\r\nteal\r\nblue\n")
    assert statuses(chat) == ["completed"] * 3 + ["error"] * 2
    assert chat.results()[0] == "Changed a (+1 -1).\n1|red\n2|teal\n3|blue"


def test_encodings_and_marks_stay(noir):
    before = files(noir.project, {"latin": b"n=1\n# cr\xe8me\n", "bom": b"\xef\xbb\xbfn=1\n"})
    edits = [Call("edit", path=name, old="n=1", new="n=2") for name in before]
    chat = run(noir, Call("read", path="bom"), edits, Call("edit", path="latin", old="crème", new="雪"))
    assert files(noir.project) == {name: data.replace(b"1", b"2") for name, data in before.items()}
    assert chat.results()[0] == "1|n=1" and "cannot hold '雪'" in chat.results()[3]


def test_loose_matching_keeps_tabs_and_never_takes_other_text(noir):
    code = "if ok {\n  save()\n}\n// 3–4 kg\n".encode()
    files(noir.project, {"Makefile": b"all:\n\techo one\n", "code": code})
    chat = run(
        noir,
        Call("edit", path="Makefile", old="    echo one", new="    echo two"),
        Call("edit", path="code", old="if ok {\n  wipe()\n}", new=""),
        Call("edit", path="code", old="if ok { \n  save()\n}", new="if ok { \n  keep()\n}"),
    )
    assert files(noir.project) == {"Makefile": b"all:\n\techo two\n", "code": code.replace(b"save", b"keep")}
    assert "Line 2 is `  save()`\nbut you sent `  wipe()`" in chat.results()[1]
    diff = "--- a/code\n+++ b/code\n@@ -1,4 +1,4 @@\n if ok {\n-  save()\n+  keep()\n }\n // 3–4 kg\n"
    assert chat.calls()[2]["metadata"]["files"] == [
        {"file": "code", "patch": diff, "additions": 1, "deletions": 1, "status": "modified"}
    ]


def test_links_and_mode_survive(noir):
    tool = noir.project / "tool.sh"
    tool.write_text("echo one\n")
    tool.chmod(0o750)
    (noir.project / "soft").symlink_to("tool.sh")
    (noir.project / "hard").hardlink_to(tool)
    run(noir, Call("edit", path="soft", old="one", new="2"), patch("*** Delete File: soft"))
    assert files(noir.project) == dict.fromkeys(["tool.sh", "soft", "hard"], b"echo 2\n")
    assert (noir.project / "soft").is_symlink() and tool.stat().st_mode & 0o777 == 0o750


def test_edits_from_one_reply_and_from_other_sessions_all_survive(noir):
    words = [f"<word {letter}>" for letter in "abcdef"]
    files(noir.project, {"f": " ".join(["cat", "dog", *words]).encode()})
    run(noir, [Call("edit", path="f", old=word, new=word.upper()) for word in ("cat", "dog")])

    def edit_the_word(request):
        if request["messages"][-1]["role"] == "tool":
            return "Done."
        word = next(word for word in words if word in str(request["messages"]))
        return Call("edit", path="f", old=word, new=word.upper())

    noir.model.fallback = edit_the_word
    chats = [noir.chat() for _ in words]
    for chat, prompt in [(chat, chat.prompt(word)) for chat, word in zip(chats, words, strict=True)]:
        chat.wait(prompt)
    assert files(noir.project) == {"f": " ".join(["cat", "dog", *words]).upper().encode()}


@pytest.mark.parametrize(
    ("call", "decision", "after"),
    [
        (Call("edit", path="f", old="cat", new="CAT"), "once", b"CAT\nmine\n"),
        (Call("write", path="f", content="CAT\n"), "once", b"cat\nmine\n"),
        (Call("write", path="f", content="CAT\n"), "always", b"cat\nmine\n"),
        (patch("*** Delete File: f"), "once", b"cat\nmine\n"),
    ],
)
def test_a_change_made_while_the_approval_waits_is_kept(noir, call, decision, after):
    noir.configure(ASK)
    files(noir.project, {"f": b"cat\n"})
    noir.model.play(call, "Done.")
    chat = noir.chat()
    prompt = chat.prompt()
    assert "-cat\n" in chat.asked()["metadata"]["diff"]
    files(noir.project, {"f": b"cat\nmine\n"})
    chat.reply(chat.asked(), decision)
    chat.wait(prompt)
    assert files(noir.project) == {"f": after}
    assert call.tool == "edit" or "changed while the approval waited" in chat.results()[0]


def test_write_keeps_a_change_that_the_model_has_not_seen(noir):
    files(noir.project, {"f": b"one\n"})
    write, read = Call("write", path="f", content="whole\n"), Call("read", path="f")
    chat = run(noir, read)
    files(noir.project, {"f": b"one\nmine\n"})
    chat.turn(Call("edit", path="f", old="one", new="two"), [read, write], "Done.")
    assert "changed since you read it" in chat.results()[-1]
    assert files(noir.project) == {"f": b"two\nmine\n"}
    chat.turn(Call("edit", path="f", old="two", new="three"), write, "Done.")
    assert files(noir.project) == {"f": b"whole\n"}


def test_the_model_is_told_when_it_replaces_a_file_unread(noir):
    files(noir.project, {"f": b"mine\n"})
    chat = run(noir, *(Call("write", path=path, content=text) for path, text in ("f1", "f2", "g3")))
    assert ["had not read it" in result for result in chat.results()] == [True, False, False]


def test_a_patch_is_all_or_nothing_and_never_clobbers(noir):
    before = files(noir.project, {"one.txt": b"1\n", "two.txt": b"2\n"})
    good = "*** Update File: one.txt\n-1\n+one\n*** Add File: new/file\n+x\n"
    chat = run(
        noir,
        patch(good + "*** Update File: two.txt\n-3\n+three"),
        patch(good + "*** Add File: two.txt\n+x"),
        patch(good + "*** Update File: one.txt\n*** Move to: two.txt"),
        patch(good + "*** Add File: new/file/below\n+x"),
    )
    assert statuses(chat) == ["error"] * 4
    assert files(noir.project) == before and not (noir.project / "new").exists()


def test_what_git_diff_prints_applies(noir, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    many = b"".join(b"line %d\n" % number for number in range(30))
    before = {"chänged file": b"a\r\nb\r\n", "moved": many, "gone": b"x\n", "script": b"run\n"}

    def git(*arguments):
        command = ["git", "-C", source, *arguments]
        return subprocess.run(command, env=noir.home.env, check=True, capture_output=True).stdout.decode()

    files(noir.project, before), files(source, before), git("init"), git("add", ".")
    old = git("write-tree").strip()
    (source / "gone").unlink(), (source / "moved").unlink(), (source / "script").chmod(0o755)
    after = files(source, {"chänged file": b"a\r\nc\r\n", "to here": many + b"end", "new": b"n", "empty": b""})
    git("add", "-A")
    chat = run(noir, Call("patch", patch=git("diff", "--cached", "-M", old)))
    assert files(noir.project) == after, chat.results()
    assert (noir.project / "script").stat().st_mode & 0o100


@pytest.mark.parametrize("action", ["read", "*"])
def test_a_denied_file_answers_a_right_guess_as_it_does_a_wrong_one(noir, action):
    noir.configure(f'permissions = [{{ action = "{action}", resource = "private", effect = "deny" }}]')
    before = files(noir.project, {"private": b"code = canary\n"})
    guesses = [Call("edit", path="private", old=f"code = {start}", new="x") for start in "cx"]
    chat = run(noir, guesses, patch("*** Update File: private\n*** Move to: public"))
    assert len(set(chat.results())) == 1 and "Not permitted" in chat.results()[0]
    assert files(noir.project) == before and "canary" not in str([noir.model.requests, chat.events])


def test_a_miss_quotes_no_file_that_needs_approval(noir, tmp_path):
    files(tmp_path, {"outside": b"code = canary\n", "project/server.key": b"code = canary\n"})
    misses = [Call("edit", path=path, old="code = canari", new="x") for path in ("../outside", "server.key")]
    chat = run(noir, misses, unattended=True)
    assert all("needs approval" in result for result in chat.results())
    assert "canary" not in str(noir.model.requests)


def test_bad_targets_are_explained(noir):
    before = files(noir.project, {"locked": b"a\n", "binary": b"\0a", "open": b"a\n"})
    (noir.project / "locked").chmod(0o444)
    expected = {
        "read-only": Call("edit", path="locked", old="a", new="b"),
        "binary": Call("edit", path="binary", old="a", new="b"),
        "no such file": Call("edit", path="absent", old="a", new="b"),
        "is a folder": Call("write", path=".", content="b"),
        "Not a directory": Call("write", path="open/below", content="b"),
        "too long": Call("write", path="n" * 300, content="b"),
        "NUL": Call("write", path="a\0", content="b"),
        "stands for a secret": Call("write", path="open", content="[noircode-masked:KEY]"),
        "replace_all": Call("edit", path="open", old="a", new="b", replace_all=True),
    }
    for said, result in zip(expected, run(noir, list(expected.values())).results(), strict=True):
        assert said in result and "failed:" not in result
    assert files(noir.project) == before


# Loaded by the server's interpreter: it dies once, just after a given file is renamed into place.
DIE_AFTER_RENAME = """
import os
rename = os.replace
def replace(source, target):
    rename(source, target)
    if str(target) == os.environ["DIE_AFTER"]:
        os._exit(9)
os.replace = replace
"""


@pytest.mark.parametrize("last", ["one", "two"])
def test_a_patch_cut_off_by_a_crash_applies_exactly_once(own_noir, tmp_path, last):
    noir = own_noir
    (tmp_path / "sitecustomize.py").write_text(DIE_AFTER_RENAME)
    files(noir.project, {"one": b"1\n", "two": b"2\n"})
    noir.home.start(PYTHONPATH=str(tmp_path), DIE_AFTER=str(noir.project / last))
    noir.model.play(patch("*** Update File: one\n 1\n+more\n*** Update File: two\n 2\n+more"), "Done.")
    chat = noir.chat()
    chat.prompt()
    wait_for(lambda: not noir.home.running())
    assert files(noir.project)[last].endswith(b"more\n")
    noir.home.start()
    wait_for(lambda: chat.messages("idle"))
    assert statuses(chat) == ["completed"]
    assert files(noir.project) == {"one": b"1\nmore\n", "two": b"2\nmore\n"}


def test_a_move_carries_the_mode_and_what_the_model_has_not_seen(noir):
    files(noir.project, {"f": b"one\n"})
    (noir.project / "f").chmod(0o750)
    chat = run(noir, Call("read", path="f"))
    files(noir.project, {"f": b"one\nmine\n"})
    chat.turn(
        patch("*** Update File: f\n*** Move to: to/g\n-one\n+two"), Call("write", path="to/g", content=""), "Done."
    )
    assert chat.results()[1] == "Moved f to to/g.\nIt also has other changes since you read it."
    assert files(noir.project) == {"to/g": b"two\nmine\n"}
    assert (noir.project / "to/g").stat().st_mode & 0o777 == 0o750


def test_a_patch_may_move_a_file_twice(noir):
    files(noir.project, {"a": b"text\n"})
    chat = run(noir, patch("*** Update File: a\n*** Move to: b\n*** Update File: b\n*** Move to: c"))
    assert (statuses(chat), files(noir.project)) == (["completed"], {"c": b"text\n"})
