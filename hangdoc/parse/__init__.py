"""Turn logs, pasted stacks and core files into the model's records."""
