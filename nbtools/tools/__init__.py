"""Tools: the decorators, and what a model is shown of a function."""
