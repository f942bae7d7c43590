"""Logs too large for one machine's memory: cut into parts of whole episodes, which an engine holds."""
