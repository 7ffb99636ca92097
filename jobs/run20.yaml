# Run 20 of the log: run 18 on about 10,000 Kinyarwanda sentences, which have no gold tags.
extends: run18.yaml
data:
  train: ../data/kinyarwanda.kin
  gold: null
