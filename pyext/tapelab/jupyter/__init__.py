"""The magic, the widget and the sidebar's comm: the only code that knows IPython."""
