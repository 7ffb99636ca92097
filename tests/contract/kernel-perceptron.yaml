model: kernel-perceptron
data: {train: ../sample/train.conllu, dev: ../sample/dev.conllu, limit: 250}
vectors: {dimensions: 8}
labeller: {epochs: 1}
# Tight enough that vectors are removed, and that some blocks are scored afresh.
budget: {type: random, size: 1200}
epochs: 3
patience: 4
