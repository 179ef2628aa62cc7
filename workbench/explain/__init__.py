"""What the final model relies on, where it errs, and how it was found. Each measure gives named tables."""
