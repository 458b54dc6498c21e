"""Markdown as HTML."""
