"""From words to vectors in context: a BiLSTM, or a pretrained transformer.

Start with `encoder`, which says what the two have in common. `vectors` uses a pretrained encoder
as it is, for models that are not neural. Only `hub` and `origin` can be imported without PyTorch.
"""
