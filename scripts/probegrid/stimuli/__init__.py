"""Stimuli: from a template, a table or a corpus to labelled sentences in splits."""
