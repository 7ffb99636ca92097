# Also a chain of stages: voted clusters start it.
model: feature-hmm
data: {train: ../sample/synthetic.eng, gold: ../sample/synthetic.pos}
classes: 12
clusters: {restarts: 3, iterations: 4, regroup: 0.2}
feature_hmm: {restarts: 2, iterations: 10, optimiser_iterations: 4}
