"""From a config to the jobs that Snakemake runs, and what makes a job stale. It imports quickly."""
