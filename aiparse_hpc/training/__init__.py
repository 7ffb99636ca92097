"""Run files, the table of models, the training loop and its checkpoints."""
