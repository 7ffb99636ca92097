"""One thin module per command. Each imports heavy things only when it runs."""
