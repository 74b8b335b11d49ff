import shutil
import subprocess
from dataclasses import replace

import pytest

from noircode.workspace.finder import Finder, Listing
from noircode.workspace.globs import Glob
from noircode.workspace.search import Searcher, SearchError

pytestmark = pytest.mark.anyio
FILES = {
    ".gitignore": b"build/\n*.log\nskipped.py\n",
    ".github/ci.yml": b"needle\n",
    "a.py": b"one\nneedle: two\r\n",
    "empty.py": b"",
    "skipped.py": b"needle\n",
    "image.bin": b"\0needle\n",
    "build/out.py": b"needle\n",
    "src/odd: näme.ts": b"-needle\n",
    "src/debug.log": b"needle\n",
    "lib/inner.py": b"needle\n",
}


@pytest.fixture(params=["rg", "git", "rg in a repository", "git in a repository"])
def searcher(request, tmp_path, project):
    name = request.param.split()[0]
    if not (program := shutil.which(name)):
        pytest.skip(f"{name} is not installed")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / name).symlink_to(program)
    for path, data in FILES.items():
        (project / path).parent.mkdir(exist_ok=True)
        (project / path).write_bytes(data)
    for folder in (project, project / "lib") if "repository" in request.param else ():
        subprocess.run(["git", "init", "-q", "--template=", folder], check=True)
    return Searcher({"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}, project)


async def test_grep_is_the_same_with_either_program(searcher, project):
    async def paths(pattern, target=".", glob=None):
        return sorted(hit.path for hit in (await searcher.grep(pattern, project / target, glob)).items)

    assert await paths("needle") == [".github/ci.yml", "a.py", "lib/inner.py", "src/odd: näme.ts"]
    assert (await searcher.grep(r"(?i)NEEDLE:\s\w+$", project)).items == [("a.py", 2, 1, b"needle: two")]
    assert await paths("needle", glob=Glob("*.{py,log}")) == ["a.py", "lib/inner.py"]
    assert await paths("needle", glob=Glob("src/**")) == await paths("-needle") == ["src/odd: näme.ts"]
    assert await paths("needle", "build") == ["out.py"]
    assert await paths("needle", "src/debug.log") == ["debug.log"]
    assert await paths("absent") == []
    if (project / ".git").exists():
        assert await paths("needle", "src") == ["odd: näme.ts"]
    with pytest.raises(SearchError, match=r"parenthesis|unclosed"):
        await paths("needle(")


async def test_listing_is_the_same_with_either_program(searcher, project):
    ignored = {"skipped.py", "build/out.py", "src/debug.log"}
    assert set((await searcher.files(project)).items) == set(FILES) - ignored
    assert sorted((await searcher.files(project, Glob("*.py"))).items) == ["a.py", "empty.py", "lib/inner.py"]
    assert (await searcher.files(project / "build")).items == ["out.py"]


async def test_floods_are_cut_short(searcher, project):
    (project / "flood").write_bytes(b"needle" * 500_000 + b"\n" + b"needle\n" * 200_000)
    found = await replace(searcher, limit=50).grep("needle", project / "flood")
    assert (len(found.items), found.complete) == (50, False)
    assert len(found.items[0].text) < 20_000 and found.items[1].line == 2


async def test_a_program_inside_the_project_is_never_run(project):
    (project / "rg").write_text("#!/bin/sh\n: > ran\n")
    (project / "rg").chmod(0o755)
    with pytest.raises(SearchError, match="needs `rg` or `git`"):
        await Searcher({"PATH": f"{project}:."}, project).files(project)
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("*.py", "a/b/c.py", True),
        ("./*.py", "a/c.py", False),
        ("a/*", "a/b/c.py", False),
        ("a/", "a/b/c.py", True),
        ("**/b/**/*.py", "b/c.py", True),
        ("{a,b/{c,d}}/?.[ch]", "b/d/x.h", True),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", True),
    ],
)
def test_globs(pattern, path, matches):
    assert Glob(pattern).matches(path) is matches


def test_names_rank_above_paths_and_scattered_letters():
    ranked = ["src/deep/app.py", "apple.py", "myapp.py", "apps/x", "a_p_p.py", "a/p/p.py"]
    listing = Listing([*ranked, "other.txt"])
    assert [path for path in listing.search("App") if path != "apps/"] == ranked
    assert list(listing.search("src/d")) == ["src/deep/", "src/deep/app.py"]
    assert next(listing.search("")) == "a/" and not list(listing.search("[\\^]-"))


async def test_the_top_of_a_huge_folder_is_always_found(searcher, project, monkeypatch):
    monkeypatch.setattr("noircode.workspace.finder.MAX_FILES", 1)
    assert {"a.py", "src/", "lib/"} <= set((await Finder().listing(project, searcher)).search(""))
