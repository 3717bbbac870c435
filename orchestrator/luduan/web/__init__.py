"""`luduan serve`: a long-running orchestrator with web pages and an API."""
