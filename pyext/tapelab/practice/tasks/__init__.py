"""The questions that can be asked at one node, with their answers and hints."""
