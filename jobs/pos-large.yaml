# Tags from a large text. Word clusterings, refined by splitting and merging their classes, vote;
# one pass of a feature HMM in mini-batches then lets context move ambiguous tokens.
#   mpirun -np 32 aiparse-train jobs/pos-large.yaml data.train=text.txt
model: feature-hmm
data:
  train: ../data/tb3-pos-wsj.eng
classes: 45
max_words: 100000
start: clusters
clusters:
  {restarts: 2, iterations: 16, regroup: 0.25, saturation: 10, spelling: 0.9, max_tokens: 30000000}
feature_hmm: {batch_tokens: 250000, iterations: 1, optimiser_iterations: 5, strength: 0.1}
