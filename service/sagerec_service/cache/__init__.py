"""Keeps answers in a worker's memory, and shares them through Redis."""
