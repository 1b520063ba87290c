"""What a long %%tape cell shows while it runs. It travels on a comm, and is never an output."""
