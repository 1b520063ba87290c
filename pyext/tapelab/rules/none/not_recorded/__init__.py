"""The tape was not recording"""
