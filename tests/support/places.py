"""Where the tests find the project's files, and the data sets that are kept beside it."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "tests" / "saved"
DATA = ROOT.parent / "shared" / "data"
