# Run 9 has the word and its neighbours.
extends: run8.yaml
crf:
  features: [transition, word, word-1, word+1]
