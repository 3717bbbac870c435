"""Readers of executable programs."""
