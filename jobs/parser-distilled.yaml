# A fast parser that also learns from raw text, as a slower and better model parses it:
#   mpirun -np 2 aiparse-train jobs/parser-distilled.yaml data.train=<a UD folder> \
#     teacher=runs/parser-encoder data.raw=text.txt
# The text has a sentence a line, with spaces between tokens. The result needs only the words.
extends: parser-best.yaml
data:
  train: ../data/UD_English-EWT
  dev: null
tags: predicted
# An epoch goes through all the text, and four times through the treebank.
treebank_weight: 4
epochs: 3
tagger: {epochs: 3}
labeller: {epochs: 2}
filter: {epochs: 1}
spare_bits: 1
