"""The search for a circuit among edges, nodes, neurons or a dictionary's features."""
