model: pyp-hmm
data: {train: ../sample/train.conllu, tags: upos}
classes: 8
start: random
pyp: {restarts: 2, iterations: 12}
