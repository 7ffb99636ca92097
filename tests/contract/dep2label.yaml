model: dep2label
data: {train: ../sample/train.conllu, dev: ../sample/dev.conllu, limit: 120}
epochs: 4
batch: 100
precision: float32
network: {layers: 2, hidden: 32, word_size: 16, char_hidden: 8, char_size: 8, output_hidden: 32}
