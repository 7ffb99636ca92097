extends: ../jobs/kernel-quadratic.yaml
data: {train: ../sample/train.conllu, dev: ../sample/dev.conllu, limit: 250}
walltime: null
vectors: {dimensions: 8}
epochs: 3
patience: 4
