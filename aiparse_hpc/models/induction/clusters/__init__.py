"""One class for each word, by the exchange algorithm. Start with `exchange`.

`stage` moves one word at a time, and `batched_stage` moves many at once, on all ranks.
"""
