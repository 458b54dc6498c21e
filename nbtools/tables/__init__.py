"""The rows that tools send: storing and sorting them."""
