"""Why is my gradient zero?"""
