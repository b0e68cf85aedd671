"""Running a model: from tokens to states, and from patched states to predictions."""
