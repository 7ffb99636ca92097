"""Layers, optimisers and devices for the neural models. Start with `lstm`."""
