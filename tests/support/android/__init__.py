"""Builds small Android packages and DEX files."""
