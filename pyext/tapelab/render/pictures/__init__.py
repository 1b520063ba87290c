"""A picture of the graph as plain data, and as DOT."""
