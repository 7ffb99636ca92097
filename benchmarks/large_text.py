"""Reading, and learning from, a text of about 50 million tokens.

AIPARSE_LARGE_TEXT may name a plain text to use instead of the one that is made here.
"""

import gzip
import os
import re
import shutil
import sys
import zlib
from itertools import islice
from pathlib import Path

from harness import data, main, measure

COPIES, RENAMED_SHARE = 12, 0.3
FILES = 1000
# Prints the tokens, and the most CPU seconds that a rank has spent on them outside MPI's waiting.
READ = """
import sys
from pathlib import Path
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.shares.reading import read_share
from aiparse_hpc.parallel.current import current_world

world, files = current_world(), find_files([Path(sys.argv[1])])
world.meter.take()
share, spent = read_share(world, files), world.meter.take()
seconds = world.gather(spent["compute_cpu_seconds"] + spent["serial_cpu_seconds"])
if world.is_root:
    print(share.tokens, max(seconds), sum(seconds))
"""


def large_text(scratch):
    """Copies of raw/english. Each respells a share of the longer words, so the vocabulary grows."""
    if "AIPARSE_LARGE_TEXT" in os.environ:
        return Path(os.environ["AIPARSE_LARGE_TEXT"])
    path = scratch / "large.txt"
    if not path.exists():
        parts = re.split(rb"([a-z]{7,})", gzip.decompress(data("raw/english.txt.gz").read_bytes()))
        words = parts[1::2]
        with path.open("wb") as stream:
            for mark in b"abcdefghijklmnopqrstuvwxyz"[:COPIES]:
                parts[1::2] = [respelt(word, mark) for word in words]
                stream.write(b"".join(parts))
    return path


def respelt(word, mark):
    is_chosen = zlib.crc32(word * 2, mark) % 997 < 997 * RENAMED_SHARE
    return word[:1] + bytes([mark]) + word[1:] if is_chosen else word


def in_compressed_files(text, folder):
    folder.mkdir()
    with text.open("rb") as stream:
        lines = sum(1 for _ in stream) // FILES + 1
        stream.seek(0)
        for number in range(FILES):
            part = b"".join(islice(stream, lines))
            (folder / f"{number:04}.txt.gz").write_bytes(gzip.compress(part, 1))
    return folder


def time_reading(name, path, ranks=None):
    cost = measure(sys.executable, "-c", READ, path, ranks=ranks)
    tokens, busiest, total = map(float, cost.output.split())
    rate = f"{tokens / total / 1e6:.1f} million tokens/s a core"
    return (
        f"Reading {tokens / 1e6:.0f} million tokens, {name}",
        f"{rate}; the busiest rank {busiest:.2f} CPU s, the largest {cost.megabytes:.0f} MB",
    )


def reading(scratch):
    text = large_text(scratch)
    yield time_reading("one file, one rank", text)
    yield time_reading("one file, 8 ranks", text, ranks=8)


def compressed(scratch):
    text, packed = large_text(scratch), scratch / "large.txt.gz"
    with text.open("rb") as source, gzip.open(packed, "wb", 1) as target:
        shutil.copyfileobj(source, target)
    yield time_reading("one gzip file, 8 ranks", packed, ranks=8)
    folder = in_compressed_files(text, scratch / "parts")
    yield time_reading(f"{FILES:,} gzip files, 8 ranks", folder, ranks=8)


def embed(scratch):
    cost = measure("aiparse", "embed", large_text(scratch), "-o", scratch / "vectors")
    yield "`embed`, one rank", f"{cost.cpu_seconds:.1f} CPU s, {cost.megabytes:.0f} MB"


if __name__ == "__main__":
    main(reading=reading, compressed=compressed, embed=embed)
