"""The dashboard. A player thread reads the pipeline, a state holds what it read, and panels draw the state."""
