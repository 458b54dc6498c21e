"""Talking to an agent: a Strands `BidiAgent` with background tools, and its panel."""
