extends: ../jobs/demo.yaml
hmm: {restarts: 3, iterations: 10}
crf: {iterations: 12, tolerance: 0}
