PYTHON ?= python3
VENV := .venv
# mpirun must be the environment's own, whatever else is installed.
IN_VENV := PATH="$(CURDIR)/$(VENV)/bin:$$PATH"

.PHONY: demo test test-schedulers lint cluster benchmark-tools settings

# Run 18 on 2 ranks, on the synthetic sample.
demo: $(VENV)/.has-mpich,plot
	$(IN_VENV) aiparse init .
	$(IN_VENV) mpirun -np 2 aiparse-train jobs/demo.yaml --overwrite

test: lint
	$(IN_VENV) pytest -n 2 --dist loadgroup --ignore tests/parallel --ignore tests/schedulers
	$(IN_VENV) mpirun -np 3 pytest -q --with-mpi -p no:cacheprovider tests/parallel

# Jobs on a real PBS and a real Slurm; see docs/cluster.md. These tests mostly wait.
test-schedulers: $(VENV)/.has-mpich,test build/intel-mpi
	$(IN_VENV) pytest -n 4 tests/schedulers

# Apart from the environment, where its files would replace those of the mpich wheel.
build/intel-mpi: | $(VENV)/.has-mpich,test
	$(VENV)/bin/python -m pip install --quiet --prefix $@ impi-rt

lint: $(VENV)/.has-mpich,test
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) mypy

# An environment without the mpich wheel, which would shadow the site's MPI. Load that module first.
# The check only reports, since a login node may refuse to start ranks.
cluster:
	$(PYTHON) -m venv .venv-cluster
	.venv-cluster/bin/python -m pip install --quiet --editable ".[plot]"
	-PATH="$(CURDIR)/.venv-cluster/bin:$$PATH" aiparse doctor --no-compile

benchmark-tools: $(VENV)/.has-mpich,benchmark

# Rewrites the run-file reference from the settings' declarations.
settings: $(VENV)/.has-mpich,test
	$(IN_VENV) python docs/make_settings.py

$(VENV)/.has-%: pyproject.toml setup.py
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable ".[$*]"
	@# pip leaves an editable install without bytecode, and not every Python writes its own.
	$(VENV)/bin/python -m compileall -q aiparse_hpc
	touch $@
