"""What several rules need in order to word a fix, or to offer code for it."""
