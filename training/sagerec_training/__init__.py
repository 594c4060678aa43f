"""From tables to a published version."""
