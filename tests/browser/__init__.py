"""A package, so that JupyterLab and Playwright end with its last test."""
