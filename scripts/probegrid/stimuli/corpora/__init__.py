"""Corpus studies: one reader a format, one builder a kind, and the named corpora."""
