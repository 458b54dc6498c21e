"""A recording's format, and playing it back. `models/recorder.py` writes one."""
