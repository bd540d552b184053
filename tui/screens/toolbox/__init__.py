"""The screens of the Toolbox: the Model Zoo, rebuilding a platform, and tensors."""
