import pytest

from noircode.config.private import write_private


def test_a_write_that_fails_leaves_no_draft(tmp_path):
    (tmp_path / "keys/in-the-way").mkdir(parents=True)
    with pytest.raises(OSError, match="directory"):
        write_private(tmp_path / "keys", "secret")
    assert [path.name for path in tmp_path.iterdir()] == ["keys"]
