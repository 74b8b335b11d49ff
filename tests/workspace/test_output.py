import random

from noircode.workspace import output
from noircode.workspace.output import Output

SECRET = "canary-🐤-42-42"


def masked(text):
    return text.replace(SECRET, "[mask]")


def test_however_it_arrives_it_is_saved_whole_and_masked(tmp_path):
    for seed in range(30):
        chance = random.Random(seed)
        words = chance.choices([SECRET, "é", "雪", "x" * 50, "\n"][: chance.choice([4, 5])], k=chance.randrange(20_000))
        data, kept = "".join(words).encode(), Output(tmp_path / f"{seed}.log", masked)
        while kept.size < len(data):
            kept.write(data[kept.size : kept.size + chance.choice([1, 7, 4096, 65_536])])
            assert not chance.random() < 0.2 or SECRET not in kept.text() + kept.tail(100)
        whole, shown = masked(data.decode()), kept.text()
        assert "canary" not in shown and "42" not in shown.split("[… cut")[0] and "\ufffd" not in shown
        if kept.is_long():
            assert kept.path.read_text() == whole
            assert shown.startswith(whole[:100]) and shown.endswith(whole[-100:])
        else:
            assert shown == whole and not kept.path.exists()


def test_reading_on_from_the_middle_of_a_secret_shows_none_of_it(tmp_path):
    kept = Output(tmp_path / "log", masked)
    kept.write(f"before {SECRET} after".encode())
    assert kept.text(len("before can")) == "[mask] after"
    assert kept.text(10**6) == ""


def test_the_saved_file_is_capped_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "SAVED", 2**20)
    kept = Output(tmp_path / "log", masked)
    for _ in range(100):
        kept.write(b"line\n" * 10_000)
    kept.write(b"last\n")
    assert "The first 1 MB are in" in kept.text() and kept.text().endswith("last\n")
    assert kept.path.stat().st_size < 2**20 + 2**16 and kept.path.read_text().endswith("not saved …]\n")


def test_a_disk_that_fails_loses_only_the_middle(tmp_path):
    (tmp_path / "file").touch()
    kept = Output(tmp_path / "file/log", masked)
    kept.write(b"x" * 100_000 + b"end")
    assert "could not be saved" in kept.text() and kept.text().endswith("end")
