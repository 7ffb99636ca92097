"""A hidden Markov model. `stage` makes its starts, and `induction.baum_welch` is its EM step."""
