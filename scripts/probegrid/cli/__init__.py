"""The `probegrid` command."""
