"""What is wrong with a gradient, and where on its way that began. The rules say why."""
