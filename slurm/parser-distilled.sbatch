#!/bin/bash
#SBATCH --job-name=parser-distille
#SBATCH --nodes=1
#SBATCH --ntasks=32
#SBATCH --cpus-per-task=1
#SBATCH --mem=64G
#SBATCH --time=02:00:00
#SBATCH --output=%x.o%j
#SBATCH --open-mode=append
#SBATCH --requeue
#
# Distilling a parser on 32 cores. From the project folder:
#   AIPARSE_ARGS="key=value ..." sbatch slurm/parser-distilled.sbatch
# Modules, environment, launcher and account are set in slurm/site.sh.
# Name the teacher's run and the raw text with teacher=RUN data.raw=PATH.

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
exec aiparse submit --inside "$0" --scheduler slurm --ranks 32 --time 02:00:00 \
  -- "$project"/jobs/parser-distilled.yaml
