"""From features to sums of small matrices, and from those to bridges, weights and a value."""
