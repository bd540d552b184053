"""What the user brings to run: a compiled model, or a script."""
