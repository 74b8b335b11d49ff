import inspect
import random

import pytest
from typer.main import get_command

from noircode.cli.commands import QUICK, load
from noircode.cli.plain_arguments import plain_arguments

PIECES = ["-c", "--continue", "-s", "--session", "-m", "--agent", "--auto", "--plain", "--no-stdin", "--standalone"]
PIECES += ["fix", "the bug", "", "é", "-", "--", "-cs", "--model=a/b", "--timeout", "3", "--format", "json", "--aut"]


@pytest.mark.parametrize("name", QUICK)
def test_what_is_read_without_typer_is_what_typer_reads(name):
    app, chance, compared = load(name), random.Random(1), 0
    function, command = app.registered_commands[0].callback, get_command(app)
    defaults = {key: parameter.default for key, parameter in inspect.signature(function).parameters.items()}
    for _ in range(1000):
        arguments = chance.choices(PIECES, k=chance.randrange(5))
        if (found := plain_arguments(function, arguments)) is not None:
            theirs = command.make_context(name, list(arguments)).params
            assert defaults | found == {key: None if value in ((), []) else value for key, value in theirs.items()}
            compared += bool(found)
    assert compared > 30


def test_a_plain_run_loads_no_pydantic(noir):
    result = noir.cli("run", "--auto", "go", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0 and "typer.models" in result.stderr and "pydantic" not in result.stderr
