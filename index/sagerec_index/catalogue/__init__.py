"""What is known of each item, and of the people who took it."""
