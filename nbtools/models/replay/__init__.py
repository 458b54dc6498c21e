"""Recording a model's side of a conversation, and playing it back."""
