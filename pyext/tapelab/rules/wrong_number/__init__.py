"""Why is my gradient a number, but the wrong one?"""
