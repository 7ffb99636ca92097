# The feature-function mode of ai-parse: no kernel, and every product of two entries as a feature.
#   aiparse-train jobs/kernel-quadratic.yaml data.train=train.conllu data.dev=dev.conllu
extends: kernel-poly.yaml
pattern: p0v_c0v_tl
transform: quadratic
kernel: {type: linear}
