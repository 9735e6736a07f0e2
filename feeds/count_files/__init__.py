"""Read visits that something else has already counted."""
