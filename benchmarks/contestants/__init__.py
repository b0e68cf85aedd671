"""Ways to run one interchange sweep. All but `ours` run in the peers' environment."""
