"""A save reaches the disk before it takes the old file's place, and changes only the content."""

import os
import stat

import pytest

import fastflh as ff
from fastflh._base.atomic import replacing

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links and pipes")


@pytest.fixture
def model():
    model = ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1)
    model.update(2.0)
    return model


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model").write_bytes(b"old")
    return tmp_path / "model"


def test_all_the_bytes_are_synced_while_the_old_file_still_stands(model, path, monkeypatch):
    def fsync(descriptor):
        synced = os.fstat(descriptor)
        seen.append((synced.st_ino, synced.st_size, path.read_bytes()))

    seen = []
    monkeypatch.setattr(os, "fsync", fsync)
    model.save(path)
    assert seen[0] == (path.stat().st_ino, path.stat().st_size, b"old")


def test_a_failed_sync_leaves_the_old_file_and_no_other(model, path, monkeypatch):
    def fsync(descriptor):
        raise OSError("the disk is gone")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="the disk is gone"):
        model.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_an_error_names_the_users_path(model, tmp_path):
    path = tmp_path / "no such folder" / "model"
    with pytest.raises(FileNotFoundError) as caught:
        model.save(path)
    assert caught.value.filename == str(path)


def test_the_arrays_start_at_a_multiple_of_eight_bytes(model, path):
    for length in range(8):
        model.reset()
        model.update({"y" + "_" * length: 1.0})
        model.save(path)
        assert int.from_bytes(path.read_bytes()[24:32], "little") % 8 == 0


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664], ids=oct)
def test_the_file_keeps_its_permissions(model, path, mode):
    path.chmod(mode)
    model.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == mode


@posix_only
def test_a_link_stays_a_link(model, path):
    link = path.with_name("latest")
    link.symlink_to(path)
    model.save(link)
    assert link.is_symlink()
    assert ff.load(path).predict() == 1


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(pipe) as file:
            file.write(b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


@posix_only
def test_the_file_keeps_its_owner(model, path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(path, 1234, 4321)
    model.save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 4321)


@posix_only
def test_the_folder_is_synced_after_the_file(model, path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    model.save(path)
    assert synced == [path.stat().st_ino, path.parent.stat().st_ino]
