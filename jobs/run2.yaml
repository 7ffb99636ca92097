# Run 2 adds neighbours, positions, affixes, the exact shape and capitals.
extends: run1.yaml
crf:
  features: [transition, word, word-1, word+1, position, last_two, prefix, suffix, shape,
             capital_inside]
