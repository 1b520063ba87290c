"""A trace read as paths, symptoms, layers, losses and updates, and what to draw of it."""
