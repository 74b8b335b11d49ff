import subprocess
import sys

import pytest

# Textual reads the terminal's name on import, so each case needs a process.
PROBE = """
from noircode.tui.keyboard import constants, tune_textual
tune_textual()
print(constants.DISABLE_KITTY_KEY)
"""


@pytest.mark.parametrize(("terminal", "off"), [("iTerm.app", True), ("WezTerm", False)])
def test_kitty_keys_are_off_only_where_they_disturb_input_methods(terminal, off):
    printed = subprocess.check_output([sys.executable, "-c", PROBE], env={"TERM_PROGRAM": terminal}, text=True)
    assert printed == f"{off}\n"
