"""A batch that chooses its own items.

`spaces` reads what the user asks for, `Study` has Optuna draw and prune, a `TrialFeed` asks it for a trial
whenever there is room, a `SearchRun` applies changes to it, and `Search` is the user's handle.
"""
