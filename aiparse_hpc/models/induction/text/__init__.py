"""The text as the inducers see it, in the shares of all ranks. Start with `reading`."""
