"""HTTP, caching, metrics and the explorer. Needs no torch."""
