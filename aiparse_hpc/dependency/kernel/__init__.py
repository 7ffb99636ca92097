"""The kernel-perceptron parser: dense arc vectors, scored in the dual or in the primal."""
