"""A constituency parser that scores every span with a neural encoder. Start with `head`."""
