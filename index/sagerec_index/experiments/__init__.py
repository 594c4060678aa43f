"""A/B tests: who belongs to which arm, who converted, and what that shows."""
