"""The Vitis-AI Model Zoo: list its models, compile them, and install them on a board."""
