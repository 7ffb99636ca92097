# From raw text to complete CoNLL-U: a segmenter, a tagger and the second-order sparse parser.
#   mpirun -np 2 aiparse-train jobs/pipeline.yaml data.train=<a UD folder>
#   aiparse predict runs/pipeline story.txt -o story.conllu
model: sparse-perceptron
tokens: predicted
tags: predicted
order: 2
epochs: 12
margin: 800
damping: 0.03
dropout: 0.25
prune: 6
spare_bits: 1
filter: {epochs: 3, candidates: 12, gap: 1.7}
