"""Posing the problem: the target, the features, and the splits that every member shares."""
