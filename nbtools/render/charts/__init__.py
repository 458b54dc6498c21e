"""Metrics as charts, in SVG that needs no script."""
