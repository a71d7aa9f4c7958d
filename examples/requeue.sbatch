#!/bin/bash
#SBATCH --ntasks=3
#SBATCH --time=2-00:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# sbatch requeue.sbatch python train.py
# As train.sbatch, but Slurm runs the job again, up to three times, after hangdoc has ended it.
set -uo pipefail

MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))

reports=$SLURM_SUBMIT_DIR/hangdoc-reports
verdict=$reports/verdict-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}.txt
mkdir -p "$reports"

srun --kill-on-bad-exit=0 hangdoc run --kill-after auto --out "$reports" --termination-log "$verdict" -- "$@"
status=$?
# srun gives the highest status of its tasks, so a rank that was killed hides the 124 of those that waited for it.
if grep -qsE '^(HUNG|DEADLOCKED|STALLED)' "$verdict"; then
  status=124
fi
if ((status == 124 && ${SLURM_RESTART_COUNT:-0} < 3)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
