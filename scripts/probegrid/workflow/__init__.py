"""From a config to the jobs that the Snakefile's rules run. It must import quickly."""
