#!/bin/bash
#SBATCH --job-name=run-tb3-18-64
#SBATCH --nodes=1
#SBATCH --ntasks=64
#SBATCH --cpus-per-task=1
#SBATCH --mem=20G
#SBATCH --time=00:30:00
#SBATCH --output=%x.o%j
#SBATCH --open-mode=append
#SBATCH --requeue
#
# Run 18 of the experiment log on 64 cores. From the project folder:
#   AIPARSE_ARGS="key=value ..." sbatch slurm/run-tb3-18-64.sbatch
# Modules, environment, launcher and account are set in slurm/site.sh.
# The log asked for ncpus=64, pmem=50gb and walltime=48:00:00, and ran mpirun -np 32.

project=.
[[ $PWD == */slurm && -f site.sh ]] && project=..
script=$0  # A scheduler runs a copy; only Slurm remembers the original.
[[ $0 == */slurm_script ]] && script=$(squeue -h -j "$SLURM_JOB_ID" -o %o)
[[ -f $(dirname "$script")/site.sh ]] && project=$(dirname "$script")/..
[[ -f $project/slurm/site.sh ]] && source "$project/slurm/site.sh"
for bin in "$project"/.venv-cluster/bin "$project"/.venv/bin; do
  [[ -x $bin/aiparse && -z $(command -v aiparse) ]] && PATH=$bin:$PATH
done
[[ -n $(command -v aiparse) ]] || {
  echo "aiparse is not found: activate its environment and submit again, or see slurm/site.sh" >&2
  exit 2
}
exec aiparse submit --inside "$0" --scheduler slurm --ranks 64 --time 00:30:00 \
  -- "$project"/jobs/run18.yaml
