# The best tags from raw text alone, with the same settings for every language:
# 32 word clusterings vote, and a feature HMM then lets context move ambiguous tokens.
#   aiparse-train jobs/pos-best.yaml data.train=text.txt
model: feature-hmm
data:
  train: ../data/tb3-pos-wsj.eng
classes: 45
start: clusters
clusters: {restarts: 32, vote: true}
feature_hmm: {iterations: 1, optimiser_iterations: 15, strength: 0.1}
