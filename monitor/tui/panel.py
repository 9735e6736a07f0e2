"""The two kinds of widget that draw the state. Each is redrawn only when what it shows has changed."""

from collections.abc import Hashable

from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

from monitor.tui.charts.canvas import Canvas
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.themes import Palette, palette_of

_SMALLEST_CHART = 12, 3


class Panel(Widget):
    ALLOW_SELECT = False

    def __init__(self, state: DashboardState, id: str | None = None) -> None:
        super().__init__(id=id)
        self.state = state
        self._drawn_from: Hashable = None
        self._captions: tuple[Content, Content] | None = None

    def on_resize(self) -> None:
        self.sync()

    def on_show(self) -> None:
        self.sync()

    def sync(self) -> None:
        inputs = self.inputs(), self.size, self.app.theme
        if inputs != self._drawn_from and self.size.area:
            self._drawn_from = inputs
            self.redraw()

    def inputs(self) -> Hashable:
        """Whatever the drawing depends on."""
        return self.state.version

    def redraw(self) -> None:
        raise NotImplementedError

    def caption(self, title: str, subtitle: str | Content = "") -> None:
        """Write on the border. As Content, since a plain string would be read as markup."""
        captions = Content(title), Content.assemble(subtitle)
        if self._captions is None or not all(map(Content.is_same, captions, self._captions)):
            self.border_title, self.border_subtitle = self._captions = captions


class TextPanel(Panel):
    _text = Content()

    def text(self) -> Content:
        raise NotImplementedError

    def redraw(self) -> None:
        if not (text := self.text()).is_same(self._text):
            self._text = text
            self.refresh()

    def render(self) -> Content:
        return self._text


class Chart(Panel):
    _strips: tuple[Strip, ...] = ()

    @property
    def palette(self) -> Palette:
        return palette_of(self.app.theme)

    def draw(self, canvas: Canvas) -> None:
        raise NotImplementedError

    def redraw(self) -> None:
        canvas = Canvas.blank(*self.size, self.palette)
        if canvas.width >= _SMALLEST_CHART[0] and canvas.height >= _SMALLEST_CHART[1]:
            self.draw(canvas)
        if (strips := canvas.strips()) != self._strips:
            self._strips = strips
            self.refresh()

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width, self.rich_style)
