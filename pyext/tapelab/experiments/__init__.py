"""Questions that the run did not answer, put to a replay of it."""
