"""What the engine offers to observers: its events, and the call stack of each."""
