"""Going on from a stored model: `inventory` adds new labels and words, `counts` the new trees."""
