"""What an orchestrator tells its operators: Prometheus metrics and structured logs."""
