"""Frames of any library as typed columns."""
