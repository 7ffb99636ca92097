"""Scores of predictions against gold annotation, a module for each kind.

Start with `conll18`, which rests on `word_alignment`. `words` and `evalb` score whole files, and
give `findings`; `resampling` compares two of those.
"""
