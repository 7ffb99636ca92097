# The most accurate sparse perceptron: siblings and grandparents, over the arcs that a first-order
# model keeps. Get the treebank with `aiparse fetch English-EWT`, or name your own:
#   mpirun -np 2 aiparse-train jobs/parser-best.yaml data.train=train.conllu data.dev=dev.conllu
# Add tags=predicted for a model that parses untagged text.
model: sparse-perceptron
data:
  train: ../data/UD_English-EWT/en_ewt-ud-train.conllu
  dev: ../data/UD_English-EWT/en_ewt-ud-dev.conllu
order: 2
epochs: 12
margin: 800
damping: 0.03
dropout: 0.25
prune: 6
filter: {epochs: 3, candidates: 14, gap: 2.2}
