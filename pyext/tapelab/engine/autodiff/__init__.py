"""What is built on the tape and the backward pass: GradientTape, Jacobians, forward mode."""
