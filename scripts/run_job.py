"""What every rule runs. This file's folder is importable, so the library needs no install."""

from probegrid.jobs.runner import main

main()
