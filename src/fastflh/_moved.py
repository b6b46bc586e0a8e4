"""The private modules that the first release's pickles name, and where their contents are now."""

import sys

_NEW_PLACES = {
    "_bank": "_many.bank",
    "_composed": "_models.composed",
    "_domains": "_parts.domains",
    "_kernel_learners": "_parts.kernel_learners",
    "_kernels": "_parts.kernels",
    "_learners": "_parts.learners",
    "_losses": "_parts.losses",
    "_model": "_models.model",
    "_native": "_models.pointers",
    "_ready": "_models.ready",
    "_result": "_models.result",
    "_storage.checkpoint": "_models.loading",
    "_sweep": "_many.sweep",
}


def keep_old_paths() -> None:
    """Let `pickle` import each old path. The new modules must have been imported."""
    for old, new in _NEW_PLACES.items():
        sys.modules[f"{__package__}.{old}"] = sys.modules[f"{__package__}.{new}"]
