"""Readers of Android packages and their Dalvik code."""
