"""Variational autoencoders that learn context variables with no labels."""
