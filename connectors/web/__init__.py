"""The console, the HTTP API, metrics and health checks."""
