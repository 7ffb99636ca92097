# A constituency parser on a pretrained encoder, which is fine-tuned to give tags and phrases from
# the words alone. It needs the `neural` extra, and downloads the encoder once.
#   mpirun -np 2 aiparse-train jobs/constituency-encoder.yaml data.train=train.mrg data.dev=dev.mrg
# For a language other than English, add encoder.name=FacebookAI/xlm-roberta-base.
model: spans
encoder:
  name: FacebookAI/roberta-base
  kept: 0.8  # Ten of twelve layers.
  frozen: 0.2  # Two of those ten.
