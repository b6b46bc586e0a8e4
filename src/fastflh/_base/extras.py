"""Optional dependencies, imported on first use."""

import importlib
from typing import Any


def require(module: str, *, extra: str) -> Any:
    """Import `module`, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {module.partition('.')[0]}, which is not installed: "
            f'run pip install "fastflh[{extra}]", or pip install ".[{extra}]" in a checkout',
            name=error.name,
        ) from error
