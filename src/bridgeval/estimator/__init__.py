"""The backward recursion that fits bridges, and the forward pass that weighs their residuals."""
