"""A folder for each model. Models do not import each other. Start with `tagger`, the smallest."""
