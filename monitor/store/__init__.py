"""The state file: counts, checkpoints, incidents and deliveries, in SQLite."""
