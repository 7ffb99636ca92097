# Run 5 has the penalty of run 3, and fewer, coarser features.
extends: run3.yaml
crf:
  features: [transition, word, word-1, word+1, word-2, word+2, last, capital_inside,
             listed_suffix, coarse_shape]
