"""From episodes and policies to results."""
