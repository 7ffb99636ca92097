"""The frame of the neural models: an encoder, heads on top of it, and one stage that trains them.

A network is a plain function of named weights, so that the optimiser can keep them all in one
block of memory. Start with `network`, which says what a head is, and then read `stage`. Only
`settings` and `recipe` can be imported without PyTorch.
"""
