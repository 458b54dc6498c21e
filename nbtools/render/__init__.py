"""The transcript as HTML, Markdown and plain text. It needs no kernel."""
