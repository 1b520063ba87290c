"""The path is cut"""
