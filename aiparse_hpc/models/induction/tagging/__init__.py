"""Trained inducers on new text. Start with `predictor`."""
