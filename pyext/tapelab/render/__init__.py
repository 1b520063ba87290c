"""Forms of an Analysis: text, DOT, laid-out pictures, the view's JSON, HTML."""
