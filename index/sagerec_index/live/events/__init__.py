"""The log of live events, and what follows it."""
