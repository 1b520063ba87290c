"""Why does my tape raise an error?"""
