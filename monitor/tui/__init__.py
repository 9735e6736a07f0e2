"""The dashboard. A player thread reads the session, a state holds what it read, and panels draw the state."""
