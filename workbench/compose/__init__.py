"""From a pool of members to a blend, and the score to expect of it."""
