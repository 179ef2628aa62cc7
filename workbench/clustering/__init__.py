"""Consensus clustering: from a table to points, to many clusterings, to the one nearest to them all."""
