"""Workers: the sandbox that runs tools, and the Celery fleet around it."""
