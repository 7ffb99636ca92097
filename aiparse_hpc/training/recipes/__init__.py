"""One recipe per model: its settings, the data it reads, its stages and its predictor."""
