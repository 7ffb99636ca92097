model: sparse-perceptron
data: {train: ../sample/train.conllu, dev: ../sample/dev.conllu, limit: 120}
order: 2
decoder: mst
tokens: predicted
tags: predicted
epochs: 4
segmenter: {epochs: 2}
tagger: {epochs: 2, folds: 2}
