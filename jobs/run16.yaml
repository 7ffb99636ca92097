# Run 16 adds positions.
extends: run13.yaml
crf:
  features: [transition, word, word-1, word+1, capital_inside, coarse_shape, position, last]
