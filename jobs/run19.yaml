# Run 19 of the log: run 18 on the first 1,000 sentences.
extends: run18.yaml
data:
  limit: 1000
