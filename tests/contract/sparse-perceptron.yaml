model: sparse-perceptron
data: {train: ../sample/train.conllu, dev: ../sample/dev.conllu, limit: 120}
epochs: 4
batch: 2
labeller: {epochs: 1}
