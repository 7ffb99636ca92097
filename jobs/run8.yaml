# Run 8 has the neighbours instead of the word.
extends: run7.yaml
crf:
  features: [transition, word-1, word+1]
