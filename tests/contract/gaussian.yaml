model: latent-crf
data: {train: ../sample/synthetic.eng}
classes: 10
vectors: {dimensions: 8}
hmm: {emissions: gaussian, restarts: 1, iterations: 6}
crf: {reconstruction: gaussian, iterations: 8, fit_iterations: 5}
