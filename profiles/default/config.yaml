# Loaded by itself, and it overrides --profile: it holds only what every run needs.
rerun-incomplete: true
# A job's one parameter stands for its inputs, settings and code.
rerun-triggers: [params]
# The default scheduler starts a solver whenever a job ends, which takes longer than a probe.
scheduler: greedy
