"""Episodes, scores, probes and disentanglement."""
