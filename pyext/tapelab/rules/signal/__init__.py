"""The way is whole, but the gradient dies or blows up on it."""
