#!/usr/bin/env bash
# Tunes a workload as a Slurm job array, one shard on each GPU, and then merges the winners.
#
#   SBATCH_GPUS=1 examples/slurm_tune.sh SHARDS FOLDER [ARGUMENTS OF `tilesmith tune`]
#   SBATCH_GPUS=1 examples/slurm_tune.sh 8 /scratch/run suite --budget 2m
#
# Every node must see FOLDER and find tilesmith on PATH. The winners end up in FOLDER/merged.jsonl.
# Running it again resumes. sbatch takes its other settings from SBATCH_PARTITION and the like.
set -euo pipefail

case ${1:-} in
  --shard-job)
    folder=$2 shard=$SLURM_ARRAY_TASK_ID
    # A cache for each shard: SQLite's locks are not to be relied on across machines.
    exec tilesmith tune "${@:4}" --shard "$shard/$3" --cache "$folder/shard_$shard" \
      --export "$folder/shard_$shard.jsonl"
    ;;
  --merge-job)
    folder=$2
    tilesmith cache import "$folder"/shard_*.jsonl --cache "$folder/merged"
    tilesmith cache export --cache "$folder/merged" >"$folder/merged.jsonl"
    for shard in $(seq "$3"); do
      [[ -e $folder/shard_$shard.jsonl ]] && continue
      echo "Shard $shard wrote no export; see its log, and run the script again." >&2
      exit 1
    done
    exit
    ;;
esac

if (($# < 2)) || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 SHARDS FOLDER [ARGUMENTS OF \`tilesmith tune\`]" >&2
  exit 2
fi
shards=$1
mkdir -p -- "$2"
folder=$(realpath -- "$2")

# SIGTERM a minute before the time limit lets tune store its best so far.
array=$(sbatch --parsable --job-name tilesmith --array "1-$shards" --signal B:TERM@60 \
  --cpus-per-task "${TILESMITH_CPUS:-16}" --output "$folder/shard_%a.log" \
  "$0" --shard-job "$folder" "$shards" "${@:3}")
# After any ending, because a shard with one failed row still has winners. It needs no GPU.
merge=$(env -u SBATCH_GPUS -u SBATCH_GRES sbatch --parsable --job-name tilesmith-merge \
  --dependency "afterany:${array%%;*}" --output "$folder/merge.log" \
  "$0" --merge-job "$folder" "$shards")
echo "Tuning in job $array; job $merge will write $folder/merged.jsonl."
