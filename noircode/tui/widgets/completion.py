"""Offer commands after `/` and files after `@`."""

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from noircode.client.errors import ClientError
from noircode.client.mentions import mention
from noircode.tui.options import Option
from noircode.tui.widgets.menu import Menu

if TYPE_CHECKING:
    from noircode.tui.desk import Desk
    from noircode.tui.interface import Interface

_TOKEN = re.compile(r"\A/[^\s/]*\Z|(?<![^\s(])@\S{0,200}\Z")
FILES = 30


def command_options(ui: Interface) -> list[Option[str]]:
    listed = sorted(
        (found for found in ui.commands.values() if found.listed and not found.in_full), key=lambda found: found.name
    )
    return [Option(found.name, f"/{found.name}", found.summary, ui.key_of(found.name)) for found in listed]


class Completion:
    def __init__(self, ui: Desk) -> None:
        self._ui, self._composer = ui, ui.composer
        self.menu: Menu[str] | None = None
        self._start, self._sign = 0, ""
        self._dismissed: int | None = None
        self._warm = False

    def update(self) -> None:
        """Follow the word at the cursor."""
        composer = self._composer
        if not self._warm and " " in composer.text:
            self._warm = True
            self._ui.spawn(self._warm_up())
        token = _TOKEN.search(composer.text, max(composer.cursor - 202, 0), composer.cursor)
        if not token:
            self._dismissed = None
        if not token or token.start() == self._dismissed or composer.recalled:
            self.menu = None
            return
        if not self.menu or (token.start(), token[0][0]) != (self._start, self._sign):
            self._start, self._sign = token.start(), token[0][0]
            self.menu = Menu(self._ui, command_options(self._ui) if self._sign == "/" else self._files)
            if self._sign == "/":
                self._ui.spawn(self._add_custom_commands())
        self.menu.search(token[0][1:])

    async def _add_custom_commands(self) -> None:
        """Asked for each time, since their files can change."""
        before = command_options(self._ui)
        with suppress(ClientError):
            await self._ui.load_commands()
        if self.menu and self._sign == "/" and (options := command_options(self._ui)) != before:
            self.menu = Menu(self._ui, options)
            self.update()

    def press(self, key: str) -> bool:
        """Tab is always taken, even with nothing on offer yet, so that it cannot reach a permission request."""
        if not (menu := self.menu):
            return False
        if key == "escape" and menu.options:
            self._dismissed = self._start
        elif key == "enter" and (self._names_a_command() if self._sign == "/" else self._names_a_file(menu)):
            return False
        elif key in ("tab", "enter") and menu.chosen:
            self._accept(name := menu.chosen.value)
            if key == "enter" and self._sign == "/" and name.startswith(menu.query or ""):
                return self._ui.commands[name].needs_argument  # Otherwise this Enter goes on to run it.
        else:
            return key == "tab" or menu.press(key)
        return True

    def _names_a_command(self) -> bool:
        """By an alias or a name that the list does not show."""
        word = self._composer.text[1:].strip()
        return any(
            word in found.aliases or (found.in_full and word == found.name) for found in self._ui.commands.values()
        )

    def _names_a_file(self, menu: Menu[str]) -> bool:
        """One that the list leaves out, as it does ignored ones, must not give way to a lookalike."""
        listed = any(option.value == menu.query for option in menu.options)
        return not listed and os.path.isfile(self._ui.conversation.directory / (menu.query or ""))

    def _accept(self, value: str) -> None:
        text = f"/{value}" if self._sign == "/" else mention(value)
        self._composer.replace(self._start, self._composer.cursor, text if text.endswith("/") else f"{text} ")

    async def _warm_up(self) -> None:
        """Have the server list a large project while the first words are typed, ahead of any `@`."""
        with suppress(ClientError):
            await self._files("")

    async def _files(self, query: str) -> list[Option[str]]:
        if query.startswith(("/", "~", '"', "../")) or "#" in query:
            return []
        found = await self._ui.api("GET", "/api/fs/find", query={"query": query, "limit": FILES})
        return [Option(entry["path"], entry["path"]) for entry in found]
