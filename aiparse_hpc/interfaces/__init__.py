"""What a model must implement, and what all recipes share. Start with `recipe`."""
