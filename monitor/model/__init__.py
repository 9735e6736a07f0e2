"""The model of one series: a moving level, a weekly rhythm, bursts, and its alerts. No input or output."""
