"""A text of any size, divided among ranks. Start with `share`, then `reading`."""
