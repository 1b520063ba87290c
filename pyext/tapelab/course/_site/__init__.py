"""`tapelab site`: notebooks as a JupyterLite site, which any static host can serve."""
