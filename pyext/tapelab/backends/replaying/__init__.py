"""After a run: its backward passes and replays, with no effect on the user's program."""
