"""The rule-based demo model. It calls a tool only if it can account for every word of the prompt."""
