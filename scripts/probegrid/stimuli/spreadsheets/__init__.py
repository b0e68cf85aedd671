"""Tables of text, in every format that people save one in."""
