# Run 5 has the penalty of run 3, and fewer, coarser features.
# The log mentions the wider random start only under run 6, but the original's code has it
# together with these features. From the narrow start, a few classes take most of the words.
extends: run3.yaml
crf:
  features: [transition, word, word-1, word+1, word-2, word+2, last, capital_inside,
             listed_suffix, coarse_shape]
  theta_spread: 10
