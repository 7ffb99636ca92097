# Run 16 adds positions. By then the original also drew larger first weights.
extends: run13.yaml
crf:
  features: [transition, word, word-1, word+1, capital_inside, coarse_shape, position, last]
  weight_spread: 1
