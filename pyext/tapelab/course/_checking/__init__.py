"""What a check is written with, and how its verdict comes about."""
