"""From the user's tables to events, histories and splits."""
