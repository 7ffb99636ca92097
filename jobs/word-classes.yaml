# Word classes for language models, as Brown clusters, mkcls and ClusterCat give. They are written
# to classes.tsv in the run folder; paths=true adds Brown's bit strings. All ranks share the work.
#   aiparse-train jobs/word-classes.yaml data.train=text.txt classes=800
model: clusters
data:
  train: ../data/tb3-pos-wsj.eng
classes: 800
truecase: false
clusters: {batches: 32, iterations: 6, saturation: 0}
