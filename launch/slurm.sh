#!/usr/bin/env bash
# Several nodes, from a folder that they all share. A job that is requeued continues its run:
#   sbatch --nodes 4 launch/slurm.sh rl wan22-5b-rl out=runs/rl
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --requeue
# --mem=0 asks for all of a node's RAM, which holds the trajectories. `framewalk plan` says how much a rank needs.
set -euo pipefail

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
# The inner shell reads SLURM_NODEID, which differs on each node. If one node fails, NCCL would leave the rest waiting.
srun --kill-on-bad-exit=1 bash -c 'exec accelerate launch --machine_rank "$SLURM_NODEID" "$@"' launcher \
    --config_file "${LAUNCH_FILE:-launch/ddp.yaml}" \
    --num_machines "$SLURM_NNODES" \
    --num_processes "$((SLURM_NNODES * SLURM_GPUS_ON_NODE))" \
    --main_process_ip "$first_node" \
    --main_process_port "${MASTER_PORT:-29500}" \
    -m framewalk "$@" --resume
