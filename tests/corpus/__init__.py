"""The labelled programs on which the findings are tested. README.md describes them."""
