"""Agents outside a notebook: the host for scripts, and the chat of `python -m nbtools`."""
