# snakemake --profile profiles/slurm. docs/clusters.md explains it. profiles/default applies too.
executor: slurm
# The most submissions in the queue at once, and the most CPUs that one of them asks for.
jobs: 50
cores: 8
# Downloads and stimuli, on the submitting host.
local-cores: 2
# Each retry doubles memory and time.
retries: 2
keep-going: true
# Seconds for a node's outputs to appear on a shared file system.
latency-wait: 60
# A submission names up to a hundred jobs, with the user's own words among their wildcards.
slurm-pass-command-as-script: true

# Your site's names go here. Left out, Slurm's defaults are used.
# default-resources:
#   slurm_account: my_project
#   slurm_partition: cpu
