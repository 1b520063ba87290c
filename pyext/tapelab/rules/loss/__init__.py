"""Why is my loss not the one that I meant?"""
