"""Load of a large library only what is used."""

import sys
from importlib import import_module


def import_lazily(*modules: str) -> None:
    """Import these, and treat the imports inside their packages as `lazy` ones."""
    packages = {module.partition(".")[0] for module in modules}
    mode, chooser = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(lambda importer, *_: str(importer).partition(".")[0] in packages)
    sys.set_lazy_imports("all")
    try:
        for module in modules:
            import_module(module)
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(chooser)
