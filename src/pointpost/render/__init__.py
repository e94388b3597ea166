"""Plots, pages and tables, drawn from xarray alone."""
