"""Tasks: tool calls that run in the background, and the places where they run."""
