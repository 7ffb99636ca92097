model: biaffine
data: {train: ../sample/train.conllu, dev: ../sample/dev.conllu, limit: 60}
# The test builds this folder.
encoder: {name: ../encoder, frozen: 0.5, rate: 0.001}
epochs: 2
batch: 40
precision: float32
network: {arc_size: 16, relation_size: 8, draft_size: 8}
# Only under this schedule can `epochs` be raised.
optimiser: {schedule: inverse, rate: 0.005, warmup: 5}
