"""What the engine offers those who only look on: its events, and where they happened."""
