"""A tagger and a span classifier that prune the search. Start with `stage`."""
