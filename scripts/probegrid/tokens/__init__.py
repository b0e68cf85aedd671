"""From stimuli to one model's tokens."""
