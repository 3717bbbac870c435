"""Openers of containers, and the limits that they work under."""
