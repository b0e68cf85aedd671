"""How long a sentence may be, whatever the model could take."""

MAX_TOKENS = 2048
