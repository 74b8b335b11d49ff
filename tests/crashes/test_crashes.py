from itertools import count, takewhile

from tests.crashes.ordeal import Ordeal, zygote


def test_the_work_survives_a_kill_at_commit_boundaries(tmp_path, model):
    """Every seventh one. `python -m tests.bench.crashes` tries them all, and then random moments."""
    with zygote() as servers:
        crashes = (Ordeal(servers, tmp_path / str(at), model, boundary=at).run() for at in count(1, 7))
        assert len(list(takewhile(bool, crashes))) >= 8
