"""Universal Dependencies treebanks, and the subject-verb pairs that they attest."""
