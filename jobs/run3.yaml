# Run 3 adds words two away, the neighbours' affixes, and capitals anywhere.
extends: run2.yaml
crf:
  features: [transition, word, word-1, word+1, position, last_two, prefix, suffix, shape,
             capital_inside, word-2, word+2, prefix-1, prefix+1, suffix-1, suffix+1, capital]
