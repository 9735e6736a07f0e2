"""A list to choose a row from. Its DataTable holds only the page in sight, so a long, changing list is cheap."""

from collections.abc import Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.content import Content
from textual.events import MouseScrollDown, MouseScrollUp
from textual.widgets import DataTable, Static

from monitor.tui.dashboard_state import DashboardState
from monitor.tui.panel import Panel

Item = TypeVar("Item")
Cell = tuple[str, str]  # its text, and the name of its colour in the theme


class Heading(NamedTuple):
    title: str
    width: int  # with a space before it; 0 takes what is left
    right: bool = False


class ListPanel(Panel, Generic[Item]):
    def __init__(self, state: DashboardState) -> None:
        super().__init__(state)
        self._table = DataTable[Text](cursor_type="row", cell_padding=0, cursor_foreground_priority="renderable")
        self._table.can_focus = False  # the arrows belong to the whole dashboard
        self._notice = Static(classes="notice")
        self._chosen_id: Hashable = None  # None follows the top row
        self._top = 0
        self._page: object = None

    def compose(self) -> ComposeResult:
        yield from (self._table, self._notice)

    def items(self) -> Sequence[Item]:
        raise NotImplementedError

    def id_of(self, item: Item) -> Hashable:
        """Tells an item from the others, as the list changes around it."""
        raise NotImplementedError

    def headings(self) -> list[Heading]:
        raise NotImplementedError

    def cells(self, item: Item) -> list[Cell]:
        raise NotImplementedError

    def why_empty(self) -> str:
        raise NotImplementedError

    @property
    def chosen(self) -> Item | None:
        items = self.items()
        return items[self._position(items)] if items else None

    def select(self, rows: int) -> None:
        if items := self.items():
            self._chosen_id = self.id_of(items[min(max(self._position(items) + rows, 0), len(items) - 1)])

    async def on_data_table_row_highlighted(self) -> None:
        """Follow a click."""
        if rows := self._top + self._table.cursor_row - self._position(self.items()):
            await self.app.run_action(f"select({rows})")

    async def on_data_table_row_selected(self) -> None:
        await self.app.run_action("open")

    async def on_mouse_scroll_down(self, _: MouseScrollDown) -> None:
        await self.app.run_action("select(1)")

    async def on_mouse_scroll_up(self, _: MouseScrollUp) -> None:
        await self.app.run_action("select(-1)")

    def inputs(self) -> Hashable:
        return self.state.version, self._chosen_id

    def redraw(self) -> None:
        items, table, room = self.items(), self._table, max(self.size.height - 1, 1)
        table.display, self._notice.display = bool(items), not items
        if not items:
            self._notice.update(Content(self.why_empty()))
            return
        position, headings = self._position(items), self.headings()
        self._top = position - position % room
        rows = [self.cells(item) for item in items[self._top : self._top + room]]
        with table.prevent(DataTable.RowHighlighted):
            if self._page != (page := (rows, headings, self.size, self.app.theme)):
                self._page = page
                self._fill(headings, rows)
            table.move_cursor(row=position - self._top, scroll=False)

    def width_left(self, headings: list[Heading]) -> int:
        return max(self.size.width - 1 - sum(heading.width for heading in headings), 6)

    def _fill(self, headings: list[Heading], rows: list[list[Cell]]) -> None:
        left, colours = self.width_left(headings), self.app.theme_variables

        def text(heading: Heading, words: str, colour: str = "muted") -> Text:
            cell = Text(words.rjust(heading.width - 1) if heading.right else words, colours[colour], end="")
            cell.truncate((heading.width or left) - 1, overflow="ellipsis")
            cell.pad_left(1)
            return cell

        self._table.clear(columns=True)
        for heading in headings:
            self._table.add_column(text(heading, heading.title), width=heading.width or left)
        self._table.add_rows([text(each, *cell) for each, cell in zip(headings, row, strict=True)] for row in rows)

    def _position(self, items: Sequence[Item]) -> int:
        if self._chosen_id is None:
            return 0
        return next((number for number, item in enumerate(items) if self.id_of(item) == self._chosen_id), 0)
