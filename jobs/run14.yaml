# Run 14 reconstructs each word from its class and the one before.
extends: run13.yaml
crf:
  reconstruction: pair
