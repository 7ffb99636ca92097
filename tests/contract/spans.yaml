model: spans
data: {train: ../sample/train.mrg, dev: ../sample/dev.mrg, limit: 60}
epochs: 2
batch: 40
precision: float32
network: {word_size: 8, char_hidden: 0, layers: 1, hidden: 16, span_size: 8, label_size: 8}
