"""Files, their schema, and the problem that they pose."""
