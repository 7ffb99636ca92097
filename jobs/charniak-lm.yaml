# The same trees as a language model: a normalised grammar, a trigram and their mixture.
#   aiparse-train jobs/charniak-lm.yaml data.train=sample/train.mrg data.dev=sample/dev.mrg
extends: charniak.yaml
mode: lm
