"""The limit on what the dependency parsers take."""

# In words. Decoding takes quadratic memory and, for projective trees, cubic time.
LONGEST_PARSED = 3000
