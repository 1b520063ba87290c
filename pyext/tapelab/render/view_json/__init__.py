"""The parts of the inspector's JSON, which render/view.py puts together."""
