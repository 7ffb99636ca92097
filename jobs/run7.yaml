# Run 7 adds the word.
extends: run6.yaml
crf:
  features: [transition, word]
