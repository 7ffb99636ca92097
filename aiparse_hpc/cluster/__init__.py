"""Jobs on PBS and Slurm, sweeps, and `doctor`.

`submitting` queues a `script`, which calls `job` on the compute node. `tracking` records a run's
jobs. All that differs between schedulers is behind `scheduler`, in `pbs` and `slurm`.
"""
