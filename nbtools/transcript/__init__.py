"""The transcript: events folded into turns, calls and tables. Views read it; nothing here draws."""
