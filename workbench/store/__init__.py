"""A run's folder and its events."""
