"""Does a real model get its jobs done with background tools? `python -m evaluation --help` says more."""
