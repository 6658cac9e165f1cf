"""The included network, which plays without PyTorch: its inputs, its layers and its weights."""
