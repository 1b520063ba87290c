"""The source is not watched"""
