"""There is no path"""
