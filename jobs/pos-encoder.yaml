# The best induced tags: those of pos-best.yaml, revised by a latent CRF over the low layers of a
# pretrained encoder. It needs the `neural` extra, and downloads the encoder once.
#   aiparse-train jobs/pos-encoder.yaml data.train=text.txt
# For a language other than English, add encoder.name=FacebookAI/xlm-roberta-base.
extends: pos-best.yaml
model: latent-crf
start: [clusters, feature-hmm]
encoder: {name: FacebookAI/roberta-base}
crf: {iterations: 8}
