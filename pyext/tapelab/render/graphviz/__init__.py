"""Running Graphviz, as a process or in a browser."""
