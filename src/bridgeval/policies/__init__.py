"""Target policies: what would have been done in each logged state."""
