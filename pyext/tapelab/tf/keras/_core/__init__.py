"""What every layer is made of: weights, masks, calling, and symbolic calls."""
