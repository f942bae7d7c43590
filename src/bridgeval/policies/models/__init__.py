"""A fitted model as a policy, acting as it does in its own library."""
