"""What is wrong with a gradient, and why. A file for each thing that the user sees."""
