"""Writing files so that a failure leaves the old ones whole."""

import contextlib
import functools
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `path` only if the block succeeds."""
    with replacing_all([os.fspath(path)]) as files:
        yield files[os.fspath(path)]


@contextlib.contextmanager
def replacing_all(paths: Sequence[str]) -> Iterator[dict[str, BinaryIO]]:
    """Yield a new file for each path. They take their places in this order, and all or none do."""
    # A pipe or device has no content to protect, and renaming over it would destroy it.
    regular = [path for path in paths if Path(path).is_file() or not Path(path).exists()]
    targets = {path: Path(path).resolve() for path in regular}
    drafts = {path: _hidden_beside(target) for path, target in targets.items()}
    try:
        with contextlib.ExitStack() as stack:
            files = {}
            for path in paths:
                if path in drafts:
                    files[path] = stack.enter_context(_drafting(drafts[path], targets[path]))
                else:
                    files[path] = stack.enter_context(Path(path).open("wb"))
            yield files
        _move_all([(drafts[path], targets[path]) for path in regular])
    except OSError as error:
        names = {str(draft): path for path, draft in drafts.items()}
        if error.filename in names:
            error.filename = names[error.filename]
        raise
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _hidden_beside(target: Path) -> Path:
    return target.with_name(f".fastflh-{uuid.uuid4().hex}.tmp")


@contextlib.contextmanager
def _drafting(draft: Path, target: Path) -> Iterator[BinaryIO]:
    with draft.open("xb") as file:
        if target.exists():
            _inherit_access(draft, target)
        yield file
        file.flush()
        os.fsync(file.fileno())


def _inherit_access(draft: Path, target: Path) -> None:
    if sys.platform == "win32":
        # A mode only says whether it is read-only. Such a file cannot be replaced, so fail early.
        target.open("r+b").close()
    else:
        old = target.stat()
        # Only root may give a file away, but any member of its group may keep that.
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(draft, owner, group)
        draft.chmod(stat.S_IMODE(old.st_mode))


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Any move can fail, as on Windows if a program has the file open. The last one commits."""
    with contextlib.ExitStack() as tidy, contextlib.ExitStack() as undo:
        for draft, target in moves[:-1]:
            backup = _hidden_beside(target)
            tidy.callback(_discard, backup)
            if existed := target.exists():
                _duplicate(target, backup)
            draft.replace(target)
            undo.callback(functools.partial(backup.replace, target) if existed else target.unlink)
        for draft, target in moves[-1:]:
            draft.replace(target)
        undo.pop_all()
    for folder in {target.parent for _, target in moves}:
        _sync(folder)


def _duplicate(file: Path, backup: Path) -> None:
    # On Windows, a link to a file that is open could not be removed again.
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.link(file, backup)
            return
    shutil.copy(file, backup)


def _discard(backup: Path) -> None:
    with contextlib.suppress(OSError):  # It is too late to fail.
        backup.unlink()


def _sync(folder: Path) -> None:
    """Make the new name survive a power cut. Windows and some file systems cannot."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
