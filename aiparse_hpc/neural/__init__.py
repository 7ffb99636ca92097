"""What the neural models share: layers, dropout, batches, the optimiser and devices.

A network is a plain function of named weights, so that the optimiser can keep them all in one
block of memory. Start with `layers`. Every module but `settings` needs PyTorch.
"""
