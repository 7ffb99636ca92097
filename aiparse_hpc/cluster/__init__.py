"""Batch jobs, sweeps, and checks of the installation."""
