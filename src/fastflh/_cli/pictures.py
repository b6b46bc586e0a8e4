"""Drawing to a file, with no window."""

import warnings
from pathlib import Path
from typing import BinaryIO

from .._base.extras import require

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


class Canvas:
    """A figure for the picture at `path`. Make it before the work, so that it fails early."""

    def __init__(self, path: str) -> None:
        self._format = Path(path).suffix.lower().removeprefix(".")
        if self._format not in _FORMATS:
            raise ValueError(f"--plot needs a name that ends in .png, .svg or .pdf, not {path}")
        figure = require("matplotlib.figure", extra="plot").Figure
        self.figure = figure(figsize=(10, 4.5), layout="constrained")

    def save(self, file: BinaryIO) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # Of a name in another script.
            self.figure.savefig(file, format=self._format, dpi=130)
