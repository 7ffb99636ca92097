model: tagger
data: {train: ../sample/train.conllu, dev: ../sample/dev.conllu, limit: 60}
tagger: {epochs: 4, folds: 2}
