"""The HDF5 caches of states, one a layer."""
