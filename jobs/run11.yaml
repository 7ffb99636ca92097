# Run 11 adds a bias for each class.
extends: run10.yaml
crf:
  features: [transition, word, closed_word-1, closed_word+1, bias]
