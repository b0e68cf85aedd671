# Loaded by itself, and it overrides --profile: it holds only what every run needs.
# A stale job is given a new spec, so no other trigger is needed.
rerun-triggers: [mtime]
# An output takes its name only once it is whole. After a kill, the jobs that it lacks run again.
ignore-incomplete: true
rerun-incomplete: true
# Snakemake's lock outlives a kill. The run takes locks of its own, which end with its process.
nolock: true
# The default scheduler starts a solver whenever a job ends, which takes longer than a probe.
scheduler: greedy
