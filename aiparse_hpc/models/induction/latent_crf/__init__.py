"""The CRF autoencoder. Start with `autoencoder`."""
