"""Where versions and live edits are kept."""
