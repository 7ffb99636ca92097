# Run 4 drops the penalty.
extends: run3.yaml
crf:
  penalty: none
