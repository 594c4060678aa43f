"""The store's database, in SQLite or PostgreSQL, which holds all that changes between trainings."""
