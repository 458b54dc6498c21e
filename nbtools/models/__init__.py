"""Models by name, and the models that need no key."""
