"""Why to believe an estimate, or not: figures for each step, tests, and refits."""
