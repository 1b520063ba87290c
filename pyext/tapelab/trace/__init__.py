"""What a run did, as plain data that holds nothing of either engine, and its keeping."""
