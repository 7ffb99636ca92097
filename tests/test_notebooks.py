import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support import ENVIRONMENT, TIMEOUT

import aiparse_hpc

EXAMPLES = Path(__file__).parents[1] / "examples"


def execute(name, folder, run=None):
    """The kinds of output that a notebook shows."""
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", as_version=4)
    if run:
        notebook.cells[1].source = re.sub("= None", f"= {run!r}", notebook.cells[1].source)
    client = NotebookClient(notebook, timeout=TIMEOUT, resources={"metadata": {"path": folder}})
    client.execute(env=ENVIRONMENT)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    return [kind for output in outputs for kind in output.get("data", {})]


@pytest.mark.parametrize(
    ("name", "pictures"), [("latent-crf", 4), ("hypothesis-vectors", 4), ("compare-runs", 2)]
)
def test_a_notebook_runs_as_shipped(name, pictures, tmp_path):
    shown = execute(name, tmp_path)
    assert shown.count("image/png") == pictures
    assert "text/html" in shown


def test_a_notebook_writes_a_papers_table_and_figure(tmp_path):
    shown = execute("paper", tmp_path)
    assert (shown.count("image/png"), shown.count("text/html")) == (1, 2)
    table = (tmp_path / "runs/paper/table.tex").read_text()
    assert "test las" in table and table.count(r"\pm") == 6 * 4
    assert (tmp_path / "runs/paper/figure.pdf").read_bytes().startswith(b"%PDF")


def test_a_notebook_takes_an_unfinished_run_without_gold_tags(starter, tmp_path):
    with pytest.raises(aiparse_hpc.Stopped):
        overrides = {"output": tmp_path / "run", "walltime": 0.001, "data.gold": None}
        aiparse_hpc.train(starter / "jobs/demo.yaml", overrides, quiet=True)
    assert execute("latent-crf", tmp_path, str(tmp_path / "run")).count("image/png") == 3
    assert not (tmp_path / "runs").exists()
