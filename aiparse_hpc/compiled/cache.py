"""Where compiled kernels are kept."""

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path


@functools.cache
def cache_root() -> Path:
    """The first usable of NUMBA_CACHE_DIR, the user's cache folder and a private temporary one."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for parent in filter(None, [os.environ.get("NUMBA_CACHE_DIR"), user_cache]):
        folder = Path(parent, "aiparse_hpc").absolute()
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    # The cache holds code, so a folder in a shared place counts only if no one else can write it.
    folder = Path(tempfile.gettempdir(), f"aiparse_hpc-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        folder = Path(tempfile.mkdtemp(prefix="aiparse_hpc-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
