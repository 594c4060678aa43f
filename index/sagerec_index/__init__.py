"""The version format, the store, and every query. Needs no torch."""
