# The best tags from raw text alone, with the same settings for every language:
# word clusterings, refined by splitting and merging their classes, vote; a feature HMM then lets
# context move ambiguous tokens.
#   aiparse-train jobs/pos-best.yaml data.train=text.txt
model: feature-hmm
data:
  train: ../data/tb3-pos-wsj.eng
classes: 45
start: clusters
clusters: {restarts: 16, iterations: 32, regroup: 0.25, saturation: 10, spelling: 0.9}
feature_hmm: {iterations: 1, optimiser_iterations: 15, strength: 0.1}
