"""One recipe on the problem's splits."""
