"""What is particular to a Jupyter kernel: magics, its event loop and the namespace."""
