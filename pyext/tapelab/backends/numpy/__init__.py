"""Capture and replay for tapelab's own engine."""
