model: hmm
data: {train: ../sample/synthetic.eng, gold: ../sample/synthetic.pos}
classes: 20
hmm: {restarts: 2, iterations: 30}
