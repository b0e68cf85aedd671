"""What every rule runs. The library needs no install in the job's own environment."""

import os
import sys

if __name__ == "__main__":
    # In a checkout it is beside this file. From a wheel, a conda environment must be shown it.
    sys.path += filter(None, [os.environ.get("PROBEGRID_LIBRARY")])

    from probegrid.workflow.job import main

    main()
