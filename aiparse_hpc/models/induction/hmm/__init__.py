"""A hidden Markov model, trained by EM. Start with `stage`."""
