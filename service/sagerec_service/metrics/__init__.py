"""Counts in each worker, and reports for all of them."""
