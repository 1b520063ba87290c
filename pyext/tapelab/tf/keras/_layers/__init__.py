"""The layers that come ready made. All are written in ops, so none needs a rule."""
