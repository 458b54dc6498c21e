"""Tables as HTML and as text."""
