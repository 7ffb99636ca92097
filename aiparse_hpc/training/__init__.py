"""Run files, the table of models, the training loop and checkpoints. Start with `run`."""
