# From raw text to complete CoNLL-U: a segmenter, a tagger and the second-order sparse parser.
#   mpirun -np 2 aiparse-train jobs/pipeline.yaml data.train=<a UD folder>
#   aiparse predict runs/pipeline story.txt -o story.conllu
model: sparse-perceptron
tokens: predicted
tags: predicted
order: 2
tagger: {epochs: 8}
epochs: 9
margin: 600
damping: 0.03
dropout: 0.3
prune: 3
spare_bits: 2
filter: {epochs: 3, candidates: 12, gap: 1.7}
