model: clusters
data: {train: ../sample/synthetic.eng}
classes: 30
clusters: {batches: 5, iterations: 6, saturation: 0}
