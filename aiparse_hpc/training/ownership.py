"""Which files of a run folder this product wrote. Their contents tell, never their names."""

import json
import re
import zlib
from pathlib import Path
from typing import Any

from aiparse_hpc.files import opening_bytes
from aiparse_hpc.training.checkpoint import FORMAT, read_header
from aiparse_hpc.training.history import FIXED_COLUMNS

_BLOCK_BYTES = 1 << 22
_LOG_LINE = re.compile(rb"^[-0-9]{10} [:0-9]{8}  aiparse_hpc ", re.MULTILINE)
# Releases that did not sign metrics.json gave it these keys.
_UNSIGNED_KEYS = {"status", "model", "stages", "settings", "skipped_sentences", "timing"}


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def own_metrics(path: Path) -> dict[str, Any]:
    """The contents of a metrics.json that a run wrote, and otherwise nothing."""
    metrics = read_json(path)
    return metrics if metrics.get("format") == FORMAT or metrics.keys() >= _UNSIGNED_KEYS else {}


def checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            crc = zlib.crc32(block, crc)
    return crc


def is_ours(path: Path, records: list[dict[str, Any]]) -> bool:
    """`records` are the folder's metrics and headers, which vouch for files that bear no mark."""
    if not path.is_file():
        return False
    opening = opening_bytes(path)
    if not opening:
        return True  # A kill can leave an empty file, and there is nothing in it to lose.
    match path.suffix:
        case ".h5":
            return read_header(path) is not None
        case ".json":
            return bool(own_metrics(path))
        case ".csv":
            return opening.startswith(",".join(FIXED_COLUMNS).encode())
        case ".log":
            return bool(_LOG_LINE.search(opening))
    recorded = [record["checksums"] for record in records if "checksums" in record]
    if recorded:
        return checksum(path) in {crc for listed in recorded for crc in listed}
    # Before checksums were kept, only the tag inducers wrote such a file, and it held classes.
    is_inducer = any("classes" in record.get("settings", ()) for record in records)
    return is_inducer and not opening.translate(None, b"0123456789 \n")
