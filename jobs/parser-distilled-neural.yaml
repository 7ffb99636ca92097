# A BiLSTM parser that also learns from raw text, as a slower and better model parses it. It needs
# the `neural` extra, but no pretrained encoder.
#   mpirun -np 2 aiparse-train jobs/parser-distilled-neural.yaml data.train=<a UD folder> \
#     teacher=runs/parser-encoder data.raw=text.txt
# The settings suit a few million words. With under a million, raise `epochs` to 15.
model: biaffine
data:
  train: ../data/UD_English-EWT
tags: joint
treebank_weight: 4
epochs: 6
batch: 2000
# So much text needs less dropout than a treebank does, and a rate that falls to zero.
dropout: {words: 0.1, inputs: 0.15, layers: 0.15, recurrent: 0.1, output: 0.15}
network: {spread: 3}
optimiser: {rate: 0.005, schedule: linear, averaging: 0}
