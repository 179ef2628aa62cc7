"""What the final model relies on."""
