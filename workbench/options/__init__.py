"""The options, each declared once, and the file that may store them."""
