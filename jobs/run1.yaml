# Run 1 of the 2013 experiment log: a latent CRF with an HMM's features, from a random start.
# Later runs state only how they differ. To run them all on your own text and tags:
#   aiparse sweep jobs/run?.yaml jobs/run1[0-6].yaml jobs/run-hmm.yaml --seeds 3 \
#     --reference jobs/log-2013.csv data.train=text.eng data.gold=text.pos
extends: run19.yaml
start: random
hmm: null
crf:
  features: [transition, word]
  closed_words: english
  listed_suffixes: english
  theta_spread: 1
  weight_spread: 0.01
