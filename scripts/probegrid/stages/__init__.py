"""Every stage of the pipeline, in a module named as its file in `rules/`.

Parsing the Snakefile imports them all, so each imports what is slow inside its `run`.
"""
