"""One invocation of a Strands agent. An agent's own turns and a sub-agent's share this."""
