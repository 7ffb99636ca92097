"""The lexicalised grammar: its events, counts and smoothing. Start with `events`."""
