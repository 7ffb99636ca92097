# The settings of Strzyz, Vilares and Gómez-Rodríguez (2019), "Viable Dependency Parsing as
# Sequence Labeling". The paper also used pretrained vectors: give those as data.vectors.
model: dep2label
data:
  train: ../data/UD_English-EWT/en_ewt-ud-train.conllu
  dev: ../data/UD_English-EWT/en_ewt-ud-dev.conllu
encoding: tag-relative
decoder: repair
columns: [form, tag]
epochs: 100
criterion: uas
batch: 130  # Tokens: the paper's 8 sentences, at the mean length of English web text.
network:
  word_size: 100
  lowercase: false
  min_count: 1
  char_size: 30
  char_hidden: 50
  tag_size: 25
  layers: 2
  hidden: 800
  output_hidden: 0
  outputs: joint
dropout: {words: 0, inputs: 0.5, layers: 0, recurrent: 0, output: 0.5}
optimiser: {type: sgd, rate: 0.02, decay: 0.05, momentum: 0.9, warmup: 0, l2: 0, clip: 0, averaging: 0}
