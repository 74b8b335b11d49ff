"""Import the plugins that the settings list, and again when their code changes."""

import asyncio
import importlib
import importlib.util
import itertools
import logging
import os
import sys
import threading
import traceback
from concurrent.futures import Future
from dataclasses import dataclass, field
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from noircode.agent.extensions.plugins import Plugin
from noircode.config.cached import Watched
from noircode.protocol.text import printable

logger = logging.getLogger(__name__)
IMPORT_SECONDS = 10
MAX_FOLDERS = 500
_serials = itertools.count()
_roots: set[Path] = set()  # of the local plugins


class _Unusable(Exception):
    pass


@dataclass
class _Import:
    change_times: object
    outcome: Future[Plugin | str] = field(default_factory=Future)
    deadline: float = 0


class PluginLoader:
    def __init__(self) -> None:
        self._imports: dict[str, _Import] = {}

    async def load(self, entry: str, watched: Watched) -> Plugin | str:
        """The plugin, or a warning. `entry` is an absolute path or a package's name."""
        loop = asyncio.get_running_loop()
        change_times = _change_times(Path(entry), watched) if os.path.isabs(entry) else None
        known = self._imports.get(entry)
        installed_since = (
            known and change_times is None and known.outcome.done() and isinstance(known.outcome.result(), str)
        )
        if known is None or known.change_times != change_times or installed_since:
            known = self._imports[entry] = _Import(change_times, deadline=loop.time() + IMPORT_SECONDS)
            known.outcome.set_running_or_notify_cancel()
            # A thread of its own: an import that hangs must hold up neither the server nor its exit.
            threading.Thread(target=_import_plugin, args=(entry, known.outcome), daemon=True).start()
        if not known.outcome.done():
            await asyncio.wait([asyncio.wrap_future(known.outcome)], timeout=max(known.deadline - loop.time(), 0))
        if known.outcome.done():
            return known.outcome.result()
        return _skipped(entry, f"it took more than {IMPORT_SECONDS} s to import")


def _change_times(path: Path, watched: Watched) -> dict[Path, int]:
    files = [path, path.with_name(f"{path.name}.py")]
    for folder, folders, names in itertools.islice(os.walk(path), MAX_FOLDERS):
        watched.add(Path(folder))
        folders[:] = [name for name in folders if name[0] != "." and name not in ("__pycache__", "node_modules")]
        files += [Path(folder, name) for name in names if name.endswith(".py")]
    return {file: file.stat().st_ctime_ns for file in files if watched.add(file) and file.is_file()}


def _skipped(entry: str, problem: str) -> str:
    return printable(f"The plugin {entry} is skipped: {problem[:500]}")


def _import_plugin(entry: str, outcome: Future[Plugin | str]) -> None:
    try:
        module = _import_path(Path(entry)) if os.path.isabs(entry) else _import_package(entry)
        if not isinstance(plugin := getattr(module, "plugin", None), Plugin):
            raise _Unusable("it should define `plugin = Plugin()`")
        outcome.set_result(plugin)
    except _Unusable as error:
        outcome.set_result(_skipped(entry, str(error)))
    except BaseException as error:  # `sys.exit` too
        logger.exception("The plugin %s failed to load", entry)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if entry in frame.filename]
        where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        outcome.set_result(_skipped(entry, f"{type(error).__name__}: {error}{where}"))


def _import_package(name: str) -> ModuleType:
    importlib.invalidate_caches()
    name = name.replace("-", "_")
    if importlib.util.find_spec(name) is None:
        raise _Unusable(f"no such package is installed for {sys.executable}. A folder is written ./{name}")
    return importlib.import_module(name)


class _FromSource(SourceFileLoader):
    """Bytecode is neither read nor written: nobody reviews it, and writing it would end a project's trust."""

    def path_stats(self, path: str) -> NoReturn:
        raise OSError


def _finder(folder: str) -> FileFinder:
    if not (os.path.isdir(folder) and any(Path(folder).is_relative_to(root) for root in tuple(_roots))):
        raise ImportError
    return FileFinder(folder, (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FromSource, [".py"]))


def _import_path(path: Path) -> ModuleType:
    choices = (path / "__init__.py", path / "plugin.py", path, path.with_name(f"{path.name}.py"))
    if not (file := next((choice for choice in choices if choice.suffix == ".py" and choice.is_file()), None)):
        raise _Unusable("it should be a .py file, or a folder with __init__.py or plugin.py")
    _roots.add(path)
    if _finder not in sys.path_hooks:
        sys.path_hooks.insert(0, _finder)
    importlib.invalidate_caches()
    loader = _FromSource(name := f"noircode_plugin_{next(_serials)}", str(file))
    spec = ModuleSpec(name, loader, origin=str(file))
    spec.has_location, spec.submodule_search_locations = True, [str(path)]
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
