# Run 18 on the synthetic sample, which `aiparse init` writes.
extends: run18.yaml
data:
  train: ../sample/synthetic.eng
  gold: ../sample/synthetic.pos
