"""Runs each tool in a confined child that can lie about its own sample and nothing else."""
