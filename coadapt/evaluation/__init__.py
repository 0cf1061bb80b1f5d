"""Measuring a policy in any registered world: runs, statistics, tables and exports."""

USUAL_RUNS = 30
"""Episodes behind a figure. The reference agents' stored runs are as many."""
