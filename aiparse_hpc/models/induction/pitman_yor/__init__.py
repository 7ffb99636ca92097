"""A trigram HMM under Pitman-Yor priors, trained by sampling. Start with `stage`."""
