import random
import subprocess

from noircode.workspace.diff import file_diff


def test_git_applies_the_diffs(tmp_path):
    rng, wanted, patch = random.Random(1), {}, ""
    for number in range(150):
        before = [rng.choice("abcdefgh") + rng.choice(["\n", "\n", "\r\n"]) for _ in range(rng.randrange(40))]
        after = [rng.choice(["x\n", "", line + "y\n"]) if rng.random() < 0.1 else line for line in before]
        old, new = (("".join(lines) + rng.choice(["", "end"])).encode() for lines in (before, after))
        (tmp_path / f"f{number}").write_bytes(old)
        wanted[f"f{number}"] = new
        patch += file_diff(f"f{number}", old, new)["patch"]
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch.encode(), cwd=tmp_path, check=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == wanted


def test_scattered_changes_in_a_big_file_stay_small():
    before = [f"line {number}\n" if number % 3 else "}\n" for number in range(60_000)]
    after = [f"new {number}\nmore\n" if number % 1000 == 1 else line for number, line in enumerate(before)]
    diff = file_diff("big", "".join(before).encode(), "".join(after).encode())
    assert (diff["additions"], diff["deletions"]) == (120, 60)


def test_added_deleted_and_binary_files():
    assert file_diff("a", None, b"x\n")["patch"] == "--- /dev/null\n+++ b/a\n@@ -0,0 +1,1 @@\n+x\n"
    assert file_diff("a", b"x\n", None)["status"] == "deleted"
    assert file_diff("a", b"\0", b"\0\1")["patch"].startswith("Binary files")
