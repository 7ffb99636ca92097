"""Learners that know nothing of any one model. Start with `perceptron`."""
