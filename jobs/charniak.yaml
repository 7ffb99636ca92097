# The constituency parser on the usual split of the Wall Street Journal.
# The Penn Treebank is licensed, so supply it, or other trees:
#   aiparse-train jobs/charniak.yaml data.train=sample/train.mrg data.dev=sample/dev.mrg
model: charniak
data:
  train:
    - ../data/wsj/0[2-9]
    - ../data/wsj/1[0-9]
    - ../data/wsj/2[01]
  dev: ../data/wsj/24
