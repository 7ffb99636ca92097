"""What an arc's vector is made of. Start with `pattern`."""
