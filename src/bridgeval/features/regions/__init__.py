"""Regions of the state space, learnt from the log: cut-offs, protocols, scores and curved boundaries."""
