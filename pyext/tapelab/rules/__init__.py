"""The rules: one file for each kind of finding. CONTRIBUTING.md shows how to add one."""
