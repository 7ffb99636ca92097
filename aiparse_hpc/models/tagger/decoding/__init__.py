"""The kernels that tag a sentence and list its updates. Start with `sentences`."""
