# kernel-poly.yaml with the RBF kernel.
#   mpirun -np 32 aiparse-train jobs/kernel-rbf.yaml data.train=train.conllu data.dev=dev.conllu
extends: kernel-poly.yaml
kernel: {type: rbf, gamma: 0.025}
