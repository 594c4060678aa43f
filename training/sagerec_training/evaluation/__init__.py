"""Scores a version on interactions that it never saw."""
