"""Where a language model encodes a property, and where it uses it."""
