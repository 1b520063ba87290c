"""Why do my weights not move as they should?"""
