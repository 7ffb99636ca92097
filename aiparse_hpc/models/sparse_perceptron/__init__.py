"""A dependency parser that is a cascade of hashed perceptrons. Start with `recipe`."""
