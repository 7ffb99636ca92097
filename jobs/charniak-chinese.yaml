# The constituency parser with Chinese head rules. The Chinese Treebank is licensed, so supply it:
#   aiparse-train jobs/charniak-chinese.yaml data.train=train/ data.dev=dev/ data.encoding=gb18030
model: charniak
data:
  train: ../data/ctb/train
  dev: ../data/ctb/dev
grammar: {language: chinese}
