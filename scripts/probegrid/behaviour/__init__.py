"""Does the model do the task? Surprisals, and the predictions that they bear out."""
