from tests.postgres import Postgres
from tests.store.chaos import run_chaos


def test_nothing_is_lost_or_repeated_while_workers_and_the_database_crash(tmp_path):
    with Postgres() as postgres:
        report = run_chaos(postgres, tmp_path, events=400, conversations=20, seconds=110)
    assert not any(report["faults"].values()), (report, (tmp_path / "log").read_text())
    assert report["accepted"] == 400 and report["duplicates sent"] and report["database crashes"] == 1
