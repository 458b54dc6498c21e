"""Test your tools with a model that follows a script."""

from .models.scripted import ScriptedModel, call

__all__ = ["ScriptedModel", "call"]
