"""Learn, teach and debug gradient tapes."""
