"""Plots, and the page that holds them."""

from . import plots as plots
