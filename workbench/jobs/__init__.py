"""One file for each verb that a user knows: its Python function, and its walk along the steps."""
