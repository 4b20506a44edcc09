"""Exact nearest neighbours: a k-d tree for narrow rows, matrix products for wide ones."""
