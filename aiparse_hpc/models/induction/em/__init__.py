"""EM over ranks and in batches, for the HMMs and the latent CRF. Start with `baum_welch`."""
