"""Which child heads a phrase. Start with `rules`."""
