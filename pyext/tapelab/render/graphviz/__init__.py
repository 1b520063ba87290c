"""Running Graphviz, and reading the positions that it gives."""
