"""The types that the engines and the analysis share. It imports nothing of either."""
