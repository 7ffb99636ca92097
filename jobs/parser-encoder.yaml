# The most accurate parser: a pretrained encoder, fine-tuned to give lemmas, tags and trees from
# the words alone. It needs the `neural` extra, and downloads the encoder once.
#   mpirun -np 2 aiparse-train jobs/parser-encoder.yaml data.train=<a UD folder>
# For a language other than English, add encoder.name=FacebookAI/xlm-roberta-base.
model: biaffine
data:
  train: ../data/UD_English-EWT
encoder:
  name: FacebookAI/roberta-base
  kept: 0.8  # Ten of twelve layers. The top ones serve the pretraining task more than syntax.
  frozen: 0.2  # Two of those ten.
  least_epochs: 5
  # Few and large batches keep 32 ranks busy. They need higher rates and less momentum.
  updates: 50
  rate: 0.0006
  layer_decay: 0.85
optimiser: {rate: 0.003, momentum: 0.8}
network: {draft_size: 128}
decoder: mst
