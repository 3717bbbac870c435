"""Readers of packet captures."""
