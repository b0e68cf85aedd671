"""All that the tuned engine knows of architectures, one family a file."""
