"""Tests of the alert rules, the dashboards and the status page."""
