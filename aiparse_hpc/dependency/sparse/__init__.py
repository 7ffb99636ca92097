"""The sparse perceptron parser: a cascade of models over hashed features."""
