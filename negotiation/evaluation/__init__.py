"""Metrics, their intervals, and checks of the judges that they rest on."""
