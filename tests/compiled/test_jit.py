"""What a kernel's cache entry depends on."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from aiparse_hpc.compiled import jit

PACKAGE = Path(jit.__file__).parents[1]


def folder(source):
    jit._read.cache_clear()
    return jit._cache_folder.__wrapped__(str(source))


@pytest.mark.parametrize(
    "imports",
    [
        "from aiparse_hpc import first, second",
        "from aiparse_hpc import (\n    first,\n\n    second as other,\n)",
        "import math, aiparse_hpc.second",
        "from aiparse_hpc.middle import SIZE",
        "import math\n\n\ndef early(): ...\n\n\nfrom aiparse_hpc import second",
    ],
)
def test_the_cache_key_follows_every_import(tmp_path, monkeypatch, imports):
    monkeypatch.setattr(jit, "_PACKAGE", tmp_path)
    for name in ("first", "second", "unused"):
        (tmp_path / f"{name}.py").write_text("SIZE = 1\n")
    (tmp_path / "middle.py").write_text("from aiparse_hpc.second import SIZE\n")
    source = tmp_path / "kernel.py"
    source.write_text(f"{imports}\n\n\ndef kernel(): ...\n")
    before = folder(source)
    (tmp_path / "unused.py").write_text("SIZE = 2\n")
    assert folder(source) == before
    (tmp_path / "second.py").write_text("SIZE = 2\n")
    assert folder(source) != before


def test_only_vector_code_is_cached_for_each_width(monkeypatch):
    vector, plain = set(), set()
    for width in ("4", "8", "16"):
        monkeypatch.setenv("AIPARSE_LANES", width)
        vector.add(folder(PACKAGE / "compiled/shuffles.py"))
        plain.add(folder(PACKAGE / "compiled/windows.py"))
    assert (len(vector), len(plain)) == (3, 1)


def test_an_impossible_width_is_refused():
    command = [sys.executable, "-c", "import aiparse_hpc.compiled.simd"]
    result = subprocess.run(command, env=os.environ | {"AIPARSE_LANES": "5"}, capture_output=True)
    assert result.returncode == 1
    assert b"4, 8 or 16" in result.stderr


def test_one_module_uses_the_private_parts_of_numba():
    private = re.compile(r"numba\.core|numba\.config|cgutils|\b_nrt\b|\bcontext\.make_")
    users = {
        path.name
        for path in PACKAGE.rglob("*.py")
        if "numba" in (text := path.read_text()) and private.search(ast.unparse(ast.parse(text)))
    }
    assert users == {"numba_internals.py"}


_KERNELS = """
import sys
import numpy as np
from aiparse_hpc.compiled.jit import jit

@jit
def ones(n):
    return np.ones(n)

@jit
def total(n):
    return ones(n).sum()

print(ones(2).tolist(), "numba.np.arrayobj" in sys.modules, sys.argv[1:] and total(3))
"""


def test_a_cached_kernel_loads_without_the_compiler_and_links_into_a_new_one(tmp_path):
    (script := tmp_path / "kernels.py").write_text(_KERNELS)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = [
        subprocess.check_output([sys.executable, script, *words], env=environment, text=True)
        for words in ([], ["total"], ["total"])
    ]
    assert printed == ["[1.0, 1.0] True []\n", *["[1.0, 1.0] False 3.0\n"] * 2]
