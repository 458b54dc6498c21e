"""The things that a tool can be made from, each behind one interface."""
