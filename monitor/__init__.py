"""What visit counts mean: a Gamma posterior of the rate, forecasts and alerts."""

from typing import TYPE_CHECKING

from feeds.lazy import lazy_exports

if TYPE_CHECKING:
    from monitor.bayes.gamma import Gamma as Gamma
    from monitor.bayes.grid import GridPosterior as GridPosterior
    from monitor.bayes.predictive import Predictive as Predictive
    from monitor.bayes.updater import Updater as Updater
    from monitor.frame import readings_frame as readings_frame
    from monitor.incidents.incident import Incident as Incident
    from monitor.monitor import Monitor as Monitor
    from monitor.reading import Alert as Alert
    from monitor.reading import Outlook as Outlook
    from monitor.reading import Reading as Reading
    from monitor.store.database import StateError as StateError
    from monitor.store.stored_monitor import StoredMonitor as StoredMonitor
    from monitor.stream import Stream as Stream
else:
    __all__, __getattr__ = lazy_exports(
        __name__,
        Alert="reading",
        Gamma="bayes.gamma",
        GridPosterior="bayes.grid",
        Incident="incidents.incident",
        Monitor="monitor",
        Outlook="reading",
        Predictive="bayes.predictive",
        Reading="reading",
        StateError="store.database",
        StoredMonitor="store.stored_monitor",
        Stream="stream",
        Updater="bayes.updater",
        readings_frame="frame",
    )
