"""Exporting policies and loading them again."""
