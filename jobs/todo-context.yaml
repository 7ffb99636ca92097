# From the log's to-do list: words and prefixes at offsets -2 to 2.
extends: run16.yaml
crf:
  features: [transition, word, word-1, word+1, capital_inside, coarse_shape, position, last,
             word-2, word+2, prefix-2, prefix-1, prefix, prefix+1, prefix+2]
