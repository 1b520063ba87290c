"""A model's graph at the level of layers: a block for each layer, and one for the loss."""
