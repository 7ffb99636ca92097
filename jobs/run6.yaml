# Run 6 keeps only the transitions, and widens the random start.
extends: run5.yaml
crf:
  features: [transition]
  theta_spread: 10
