model: sparse-perceptron
data: {train: ../sample/train.conllu, dev: ../sample/dev.conllu, limit: 120}
order: 2
decoder: mst
tags: predicted
epochs: 4
tagger: {epochs: 2, folds: 2}
