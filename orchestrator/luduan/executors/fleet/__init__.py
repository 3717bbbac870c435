"""Runs requests on Celery workers, one task an action, and recovers whatever they lose."""
