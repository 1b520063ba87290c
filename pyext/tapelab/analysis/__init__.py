"""Functions of a Trace: findings, scenes, backward steps, folding, persistence, checks."""
