# Loaded by itself, and it overrides --profile: it holds only what every run needs.
rerun-incomplete: true
# The default scheduler starts a solver whenever a job ends, which takes longer than a probe.
scheduler: greedy
