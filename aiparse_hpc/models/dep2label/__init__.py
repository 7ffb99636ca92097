"""Dependency parsing as sequence labelling, with a BiLSTM. Start with `recipe`."""
