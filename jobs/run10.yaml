# Run 10 sees a neighbour only if it is a closed-class word.
extends: run9.yaml
crf:
  features: [transition, word, closed_word-1, closed_word+1]
