"""Dashboards and annotations, through grafana-client."""
