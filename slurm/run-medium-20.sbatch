#!/bin/bash
#SBATCH --job-name=run-medium-20
#SBATCH --nodes=1
#SBATCH --ntasks=32
#SBATCH --cpus-per-task=1
#SBATCH --mem=12G
#SBATCH --time=00:15:00
#SBATCH --output=%x.o%j
#SBATCH --open-mode=append
#SBATCH --requeue
#
# Run 20 of the experiment log on 32 cores. From the project folder:
#   AIPARSE_ARGS="key=value ..." sbatch slurm/run-medium-20.sbatch
# Modules, environment, launcher and account are set in slurm/site.sh.
# The log gives no request; run 18 had ncpus=64, pmem=50gb and walltime=48:00:00.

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
exec aiparse submit --inside "$0" --scheduler slurm --ranks 32 --time 00:15:00 \
  -- "$project"/jobs/run20.yaml
