"""What the recipes of supervised models share. Start with `supervised`, which the others extend."""
