"""Sessions and checkpoints on disk. docs/sessions.md describes the format."""
