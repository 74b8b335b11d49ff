"""Import every module of a package, so that each registers what it defines."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules


@cache
def discover(package: str) -> None:
    for module in iter_modules(import_module(package).__path__):
        import_module(f"{package}.{module.name}")
