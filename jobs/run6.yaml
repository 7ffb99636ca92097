# Run 6 keeps only the transitions.
extends: run5.yaml
crf:
  features: [transition]
