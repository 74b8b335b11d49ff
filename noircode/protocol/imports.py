"""Load of a large library only what is used."""

import sys
from collections.abc import Iterable
from importlib import import_module


def import_lazily(*modules: str, without: Iterable[str] = ()) -> None:
    """Import these, and treat the imports that they make as `lazy` ones.

    An import inside a `try` is never lazy, so those in `without` are made to fail meanwhile.
    """
    mode, hidden = sys.get_lazy_imports(), [name for name in without if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    sys.set_lazy_imports("all")
    try:
        for module in modules:
            import_module(module)
    finally:
        sys.set_lazy_imports(mode)
        for name in hidden:
            del sys.modules[name]
