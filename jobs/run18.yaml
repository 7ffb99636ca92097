# Run 18 of the 2013 experiment log: the best of 32 HMMs starts a latent CRF.
# The Penn Treebank is licensed, so put it, or other text, in data/ under the names below: a sentence
# a line, and its tags in the same places. Or name other files:
#   mpirun -np 32 aiparse-train run18.yaml data.train=train.conllu data.gold=null data.tags=xpos
model: latent-crf
data:
  train: ../data/tb3-pos-wsj.eng
  gold: ../data/tb3-pos-wsj.pos
walltime: "48:00:00"
seed: 1
classes: 45
truecase: false
start: hmm
hmm: {restarts: 32, iterations: 100, tolerance: 0}
crf:
  handover: tables
  features: [transition, word-1, word, word+1, position, last, capital_inside, coarse_shape]
  affix_lengths: [2, 3]
  smoothing: 0
  penalty: l1
  strength: 1
  optimiser_iterations: 4
  line_search: 3
  history: 6
  iterations: 50
  tolerance: 0.01
