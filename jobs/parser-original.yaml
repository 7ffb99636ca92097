# The recipe of perceptron-dependency-parser: its features, its word-by-word objective, plain
# averaged updates. Get the treebank with `aiparse fetch English-EWT`, or name your own:
#   aiparse-train jobs/parser-original.yaml data.train=train.conllu data.dev=dev.conllu
model: sparse-perceptron
data:
  train: ../data/UD_English-EWT/en_ewt-ud-train.conllu
  dev: ../data/UD_English-EWT/en_ewt-ud-dev.conllu
features: [dist, surround, between]
objective: head
epochs: 10
batch: 4
margin: 0
damping: 0
dropout: 0
averaging: even
prune: 0.01
decoder: mst
