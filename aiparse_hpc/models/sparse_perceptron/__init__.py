"""A dependency parser that is a cascade of hashed perceptrons. Start with `linear_parser`.

`filter` and `stage` each train one such parser, and `recipe` puts them in order.
"""
