"""What is neither card nor demo: the Model Zoo, rebuilding a platform, tensors and TIDL logs."""
