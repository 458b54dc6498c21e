"""All that a model reads: reports, summaries of values, and wording."""
