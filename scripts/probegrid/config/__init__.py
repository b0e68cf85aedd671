"""The config: its schema, its defaults, and the kinds and methods that it can name."""
