# Run 12 adds capitals and the coarse shape.
extends: run11.yaml
crf:
  features: [transition, word, closed_word-1, closed_word+1, bias, capital_inside, coarse_shape]
