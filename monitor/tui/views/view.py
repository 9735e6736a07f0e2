"""What every tab has in common."""

from textual.containers import Vertical

from monitor.tui.dashboard_state import DashboardState


class View(Vertical):
    def __init__(self, state: DashboardState, id: str) -> None:
        super().__init__(id=id)
        self.state = state

    def select(self, rows: int) -> None:
        """Answer the up and down keys."""

    async def open(self) -> None:
        """Answer the Enter key."""

    def escape(self) -> bool:
        """Answer the Escape key, and say whether it was of use here."""
        return False
