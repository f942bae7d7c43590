"""The parts of the variance, and the obstacles that leave a log without an answer."""
