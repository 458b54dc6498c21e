"""The rule-based demo model: tokens, then a plan of steps, then arguments, then a reply."""
