import random
from fnmatch import fnmatchcase

from noircode.permissions.rules import matches


def test_wildcards_agree_with_fnmatch():
    rng = random.Random(0)
    for _ in range(5000):
        pattern, text = ("".join(rng.choices(letters, k=rng.randrange(7))) for letters in ("ab.*?", "ab./\n"))
        assert matches(pattern, text) == fnmatchcase(text, pattern), (pattern, text)


def test_a_trailing_star_also_matches_no_arguments():
    assert [matches("git push *", text) for text in ("git push", "git push a", "git pushy")] == [True, True, False]


def test_many_stars_do_not_backtrack():
    assert not matches("*a" * 50 + "b", "a" * 10_000)
