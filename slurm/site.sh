# shellcheck shell=bash disable=SC2034
# Site details for every job in this folder, and for `aiparse submit` and `aiparse sweep`.

# Modules. Load the MPI that the environment was built on.
# module load openmpi

# Environment. By default the active one, else .venv-cluster, else .venv in the project folder.
# source "$HOME/aiparse-env/bin/activate"

# Launcher; `-n RANKS` is appended. By default the mpirun of the environment, else that on PATH.
# export AIPARSE_LAUNCHER="srun --mpi=pmix"

# Account and queue, unless `aiparse submit` is given others. A plain sbatch does not read this
# file, so repeat them on its command line.
# AIPARSE_SUBMIT_OPTIONS=(--account=myproject --partition=batch)

# Compiled kernels, if the compute nodes cannot write to ~/.cache.
# export NUMBA_CACHE_DIR=/scratch/$USER/cache
