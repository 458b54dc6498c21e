"""Live views in a notebook, and their saved form."""
