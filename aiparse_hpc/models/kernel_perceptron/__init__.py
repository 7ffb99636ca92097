"""The parser of ai-parse: a kernel perceptron over arc vectors. Start with `recipe`."""
