model: tagger
data: {train: ../sample/train.conllu, dev: ../sample/dev.conllu, limit: 120}
tagger: {epochs: 4}
