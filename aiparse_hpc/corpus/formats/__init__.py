"""A module for each file format. Start with `detection`, which tells them apart."""
