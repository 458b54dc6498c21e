"""The places where a task's work runs."""
