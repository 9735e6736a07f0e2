"""What visit counts mean: a Gamma posterior of the rate, forecasts and alerts."""

# Lazy, so that `visitmon --help` does not pay for numpy and scipy.
lazy from monitor.bayes.gamma import Gamma
lazy from monitor.bayes.grid import GridPosterior
lazy from monitor.bayes.predictive import Predictive
lazy from monitor.bayes.updater import Updater
lazy from monitor.frame import readings_frame
lazy from monitor.incidents.incident import Incident
lazy from monitor.monitor import Monitor
lazy from monitor.reading import Alert, Outlook, Reading
lazy from monitor.store.database import StateError
lazy from monitor.store.stored_monitor import StoredMonitor
lazy from monitor.stream import Stream

__all__ = [
    "Alert",
    "Gamma",
    "GridPosterior",
    "Incident",
    "Monitor",
    "Outlook",
    "Predictive",
    "Reading",
    "StateError",
    "StoredMonitor",
    "Stream",
    "Updater",
    "readings_frame",
]
