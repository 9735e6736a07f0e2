"""The kinds of widget that draw the state."""

from textual.content import Content
from textual.strip import Strip
from textual.widgets import Static

from monitor.tui.charts.canvas import Canvas
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.themes import colours_of

_SMALLEST_CHART = 12, 3


class Panel(Static):
    """Words in a border. They are always Content, since a plain string would be read as markup."""

    ALLOW_SELECT = False

    def __init__(self, state: DashboardState) -> None:
        super().__init__(Content())
        self.state = state
        self._captions: tuple[str, str | Content] = "", ""

    def on_resize(self) -> None:
        """Textual also sends this when a hidden panel comes into sight."""
        if self.size.area:
            self.redraw()

    def text(self) -> Content:
        raise NotImplementedError

    def redraw(self) -> None:
        assert isinstance(self.content, Content)
        if not (text := self.text()).is_same(self.content):
            self.update(text, layout=self.styles.is_auto_height)

    def caption(self, title: str, subtitle: str | Content = "") -> None:
        if (title, subtitle) != self._captions:
            self._captions = title, subtitle
            self.border_title, self.border_subtitle = Content(title), Content.assemble(subtitle)


class Chart(Panel):
    _strips: tuple[Strip, ...] = ()

    def draw(self, canvas: Canvas) -> None:
        raise NotImplementedError

    def explain(self, canvas: Canvas, title: str, why_empty: str) -> None:
        self.caption(title)
        canvas.notice(why_empty)

    def redraw(self) -> None:
        canvas = Canvas.blank(*self.size, colours_of(self.app.current_theme))
        if canvas.width >= _SMALLEST_CHART[0] and canvas.height >= _SMALLEST_CHART[1]:
            self.draw(canvas)
        if (strips := canvas.strips()) != self._strips:
            self._strips = strips
            self.refresh()

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width, self.rich_style)
