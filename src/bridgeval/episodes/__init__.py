"""A validated log, in memory or in parts."""
