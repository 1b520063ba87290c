"""Why is my gradient None?

Each of these is also found when `unconnected_gradients="zero"` hides the `None`.
"""
