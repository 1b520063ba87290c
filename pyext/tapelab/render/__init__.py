"""The forms of a Report: text, DOT, laid-out pictures, the view's JSON, HTML."""
