model: clusters
data: {train: ../sample/synthetic.eng}
classes: 10
clusters: {restarts: 4, iterations: 14, regroup: 0.2}
