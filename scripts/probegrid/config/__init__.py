"""The config: its keys and defaults, and the kinds and methods that it can name."""
