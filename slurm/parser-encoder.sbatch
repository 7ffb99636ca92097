#!/bin/bash
#SBATCH --job-name=parser-encoder
#SBATCH --nodes=1
#SBATCH --ntasks=8
#SBATCH --cpus-per-task=1
#SBATCH --mem=32G
#SBATCH --time=01:00:00
#SBATCH --output=%x.o%j
#SBATCH --open-mode=append
#SBATCH --requeue
#
# Fine-tuning an encoder on 8 cores. From the project folder:
#   AIPARSE_ARGS="key=value ..." sbatch slurm/parser-encoder.sbatch
# Modules, environment, launcher and account are set in slurm/site.sh.
# If the nodes are offline, first run `aiparse doctor parser-encoder.yaml` here.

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
exec aiparse submit --inside "$0" --scheduler slurm --ranks 8 --time 01:00:00 \
  -- "$project"/jobs/parser-encoder.yaml
