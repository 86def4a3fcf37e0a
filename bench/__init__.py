"""Measures the agent beside other exporters; see docs/performance.md."""
