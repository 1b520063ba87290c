"""What to draw: a call's values, folded into pictures, and its chain rule."""
