# The log's baseline: one plain HMM on the same 1,000 sentences.
extends: run1.yaml
model: hmm
crf: null
hmm: {restarts: 1, iterations: 100, tolerance: 0.001}
