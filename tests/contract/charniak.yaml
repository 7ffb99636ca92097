model: charniak
data: {train: ../sample/train.mrg, dev: ../sample/dev.mrg}
mode: lm
grammar: {iterations: 4}
guide: {epochs: 2}
search: {write: trees}
