"""Finished runs as a release stored them. Run this file to store those of a new format version.

Its arguments are the contract cases whose arrays have changed; by default, all.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tiny_encoder import write_encoder

import aiparse_hpc
from aiparse_hpc.sample.starter import write_starter
from aiparse_hpc.training.checkpoint import FORMAT_VERSION

STORED = Path(__file__).parent / "stored"
_SENTENCES = 12


def predictions(model, folder):
    """Of the first dev sentences, as the JSON that they are stored in."""
    return json.dumps(model.predict(folder / "sample/dev.conllu"))


def _store(folder, names):
    write_starter(folder)
    for path in (folder / "sample").iterdir():
        end = "\n\n" if path.suffix == ".conllu" else "\n"
        path.write_text(end.join([*path.read_text().strip().split(end)[:_SENTENCES], ""]))
    write_encoder(folder / "encoder", (folder / "sample/synthetic.eng").read_text())
    cases = shutil.copytree(STORED.with_name("contract"), folder / "contract")
    for run_file in [cases / f"{name}.yaml" for name in names] or cases.iterdir():
        run = folder / "runs" / run_file.stem
        model = aiparse_hpc.train(run_file, [f"output={run}"], quiet=True)
        (run / "predicted.json").write_text(predictions(model, folder))
    with tarfile.open(STORED / f"format-{FORMAT_VERSION}.tar.xz", "x:xz") as archive:
        for pattern in ("sample/*", "encoder/*", "runs/*/checkpoint.h5", "runs/*/predicted.json"):
            for path in sorted(folder.glob(pattern)):
                archive.add(path, path.relative_to(folder))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        _store(Path(scratch), sys.argv[1:])
