"""Which recipe to try next, under the budget."""
