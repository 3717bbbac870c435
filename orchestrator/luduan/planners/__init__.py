"""Planners propose actions. The case machine decides which run, and what each was worth."""
