# Tags from a large text: word classes start a latent CRF, which is trained in mini-batches.
#   mpirun -np 32 aiparse-train jobs/pos-large.yaml data.train=text.txt
model: latent-crf
data:
  train: ../data/tb3-pos-wsj.eng
classes: 45
start: clusters
crf: {batch_tokens: 100000, iterations: 1}
