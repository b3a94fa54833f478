"""One folder per method. Importing this package imports them all, and each registers itself."""

from importlib import import_module
from pkgutil import iter_modules

for _method in iter_modules(__path__):
    if _method.ispkg:
        import_module(f"{__name__}.{_method.name}")
