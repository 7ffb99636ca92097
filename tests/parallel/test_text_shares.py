"""Reading and writing a text on real ranks."""

import gzip
import zlib

import numpy as np
import pytest
from share_checks import check_reading

from aiparse_hpc.corpus.shares import ranges, writing
from aiparse_hpc.parallel.current import current_world

pytestmark = pytest.mark.mpi(min_size=2)
TEXT = "".join(f"w{n % 97} naïve{n % 5}  unmistakably{n}\r\n" + "\n" * (n % 3) for n in range(3000))


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setattr(ranges, "_BLOCK_BYTES", 5000)
    monkeypatch.setattr(writing, "SMALL_BYTES", 0)
    return current_world()


def test_verbs(world):
    assert world.minimum(np.array([world.rank, -world.rank])).tolist() == [0, 1 - world.size]
    later = world.send_each(dict.fromkeys(range(world.rank + 1), world.rank))
    assert list(later.items()) == [(rank, rank) for rank in range(world.rank, world.size)]
    turns = [rank for rank in range(world.size) for _ in range(rank)]
    assert list(world.in_turn([world.rank] * world.rank)) == (turns if world.is_root else [])


@pytest.mark.parametrize("names", [["one"], ["one.gz"], ["a", "b.gz", "c", "d"]])
def test_reading_and_writing(world, tmp_path, names):
    folder = world.broadcast(tmp_path)
    for name in names:
        data = gzip.compress(TEXT.encode()) if name.endswith(".gz") else TEXT.encode()
        world.on_root(lambda name=name, data=data: (folder / name).write_bytes(data))
    share = check_reading(world, [folder / name for name in names])
    lines = writing.label_lines(share, np.full(share.corpus.tokens, 12))
    checksum = writing.write_in_order(world, folder / "labels", lines)
    expected = "".join("12 12 12\n" + "\n" * (n % 3) for n in range(3000)).rstrip() + "\n"
    assert (folder / "labels").read_text() == expected * len(names)
    assert checksum == zlib.crc32((folder / "labels").read_bytes())


def test_a_fault_in_the_last_share_is_raised_on_all_ranks(world, tmp_path):
    path = world.broadcast(tmp_path / "text")
    world.on_root(lambda: path.write_bytes(TEXT.encode() * 30 + b"\xff"))
    assert check_reading(world, [path]) is None
