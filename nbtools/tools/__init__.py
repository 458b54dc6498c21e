"""Tools: the decorators, and what a tool can say while it runs."""
