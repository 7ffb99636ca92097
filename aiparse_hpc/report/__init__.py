"""Scores, summaries and plots of trained models and their output."""
