"""The ops behind Python's operators on a tensor, and the conversions that they need."""
