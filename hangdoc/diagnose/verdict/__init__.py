"""Work out the verdict from the graph of who waits for whom."""
