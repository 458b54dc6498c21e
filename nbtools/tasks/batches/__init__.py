"""One tool over many items.

`inputs` reads the items, a `BatchRun` starts an `ItemRun` for each, and `Batch` is the user's handle.
"""
