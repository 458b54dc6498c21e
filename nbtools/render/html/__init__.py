"""Turns and tool calls as HTML."""
