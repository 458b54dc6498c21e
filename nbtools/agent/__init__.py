"""The agent: one inbox, one consumer, and what the model is told."""
