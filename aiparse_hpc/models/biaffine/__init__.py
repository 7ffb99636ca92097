"""The biaffine dependency parser, on a BiLSTM or a pretrained encoder. Start at head.py."""
