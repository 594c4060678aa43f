"""Models that recommend for a user or a history."""
