import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from aiparse_hpc.sample.starter import write_starter

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def starter(tmp_path_factory):
    """What `aiparse init` writes: sample/, jobs/ and the rest. Tests must not change it."""
    folder = tmp_path_factory.mktemp("starter")
    write_starter(folder)
    return folder


@pytest.fixture(scope="session")
def sample(starter):
    return starter / "sample"


@pytest.fixture(scope="session")
def cases(starter, tmp_path_factory):
    """The run files of tests/contract, beside the sample and the encoder that they name."""
    from tiny_encoder import write_encoder

    folder = shutil.copytree(starter, tmp_path_factory.mktemp("contract"), dirs_exist_ok=True)
    write_encoder(folder / "encoder", (starter / "sample/synthetic.eng").read_text())
    return shutil.copytree(Path(__file__).with_name("contract"), folder / "contract")


@pytest.fixture(scope="session")
def real_data():
    if "AIPARSE_DATA" not in os.environ:
        pytest.skip("AIPARSE_DATA does not name a folder of real corpora")
    return Path(os.environ["AIPARSE_DATA"]).resolve()
