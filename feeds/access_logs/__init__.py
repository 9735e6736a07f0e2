"""Access logs as a feed."""
