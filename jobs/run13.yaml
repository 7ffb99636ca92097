# Run 13 drops the bias, and sees every neighbour again.
extends: run12.yaml
crf:
  features: [transition, word, word-1, word+1, capital_inside, coarse_shape]
