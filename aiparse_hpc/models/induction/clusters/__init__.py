"""One class for each word, by the exchange algorithm. Start with `exchange`."""
