"""A hidden Markov model. `stage` makes its starts, and `induction.em.baum_welch` is its EM step."""
