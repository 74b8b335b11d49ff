"""Make room in the model's window."""

from noircode.config.schema import Config
from noircode.runtime.model import Model, ModelError
from noircode.runtime.turn import Turn


class Compactor:
    def __init__(self, turn: Turn, config: Config) -> None:
        self._turn, self._config = turn, config

    async def when_full(self, model: Model) -> bool:
        return False

    async def after_overflow(self, model: Model, error: ModelError) -> bool:
        return False

    async def on_request(self, model: Model, focus: str) -> None:
        raise NotImplementedError
