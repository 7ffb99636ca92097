# The main example of ai-parse: a polynomial kernel over three word vectors at each end of an arc.
# The Penn Treebank is licensed, so supply it, or another treebank:
#   mpirun -np 32 aiparse-train jobs/kernel-poly.yaml data.train=train.conllu data.dev=dev.conllu
# Vectors come from data.vectors, else from an 11th column, else from the training text.
model: kernel-perceptron
data:
  train: ["../data/conll/0[2-9]", "../data/conll/1?", "../data/conll/2[01]"]  # Sections 02 to 21.
  dev: ../data/conll/22
walltime: "48:00:00"
pattern: p-1v_p0v_p1v_c-1v_c0v_c1v_tl
transform: linear
kernel: {type: polynomial, degree: 4, bias: 1}
vectors: {normalise: false, tags: []}
scales: {context: 1, length: 1}
margin: 0
decoder: eisner
shuffle: false
labels: false
epochs: 50
patience: 3
