"""A list to choose a row from. Its DataTable holds only the page in sight, so a long, changing list is cheap."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import DataTable

from monitor.tui.dashboard_state import DashboardState
from monitor.tui.panel import Panel
from monitor.tui.themes import colours_of

type Cell = tuple[str, str]  # its text, and the name of its colour in the theme


class Column[Item](NamedTuple):
    title: str
    width: int  # with a space before it; 0 takes what is left
    cell: Callable[[Item], Cell]
    is_number: bool = False  # and so stands at the right


class ListPanel[Item](Panel):
    def __init__(self, state: DashboardState) -> None:
        super().__init__(state)
        self.chosen_id: Hashable = None  # None follows the top row
        self._page: object = None
        self._table = DataTable[Text](cursor_type="row", cell_padding=0, cursor_foreground_priority="renderable")
        self._table.can_focus = False  # the arrows belong to the whole dashboard

    def compose(self) -> ComposeResult:
        yield self._table

    @property
    def page_length(self) -> int:
        return max(self.size.height - 1, 1)

    def items(self) -> dict[Hashable, Item]:
        """In order, and by their ids, so that the choice holds as the list changes around it."""
        raise NotImplementedError

    def _position(self, items: dict[Hashable, Item]) -> int:
        return list(items).index(self.chosen_id) if self.chosen_id in items else 0

    @property
    def chosen(self) -> Item | None:
        items = self.items()
        return items.get(self.chosen_id, next(iter(items.values()), None))

    def select(self, rows: int) -> None:
        if items := self.items():
            self.chosen_id = list(items)[min(max(self._position(items) + rows, 0), len(items) - 1)]

    async def on_data_table_row_highlighted(self) -> None:
        """Follow a click."""
        if rows := self._table.cursor_row - self._position(self.items()) % self.page_length:
            await self.app.run_action(f"select({rows})")

    async def on_data_table_row_selected(self) -> None:
        await self.app.run_action("open")

    async def on_mouse_scroll_down(self) -> None:
        await self.app.run_action("select(1)")

    async def on_mouse_scroll_up(self) -> None:
        await self.app.run_action("select(-1)")

    def width_left(self, columns: list[Column[Item]]) -> int:
        return max(self.size.width - 1 - sum(column.width for column in columns), 6)

    def show(self, items: dict[Hashable, Item], columns: list[Column[Item]], why_empty: str) -> None:
        self._table.display = bool(items)
        if not items:
            self.update(Content.styled(why_empty, "$muted"), layout=False)
            return
        page, row = divmod(self._position(items), self.page_length)
        in_sight = list(items.values())[page * self.page_length :][: self.page_length]
        rows = [[(column.title, "muted") for column in columns]]
        rows += [[column.cell(item) for column in columns] for item in in_sight]
        with self._table.prevent(DataTable.RowHighlighted):
            if self._page != (rows, self.size, self.app.theme):
                self._page = rows, self.size, self.app.theme
                self._fill(columns, rows)
            self._table.move_cursor(row=row, scroll=False)

    def _fill(self, columns: list[Column[Item]], rows: list[list[Cell]]) -> None:
        """The first row holds the headings."""
        left, colours = self.width_left(columns), colours_of(self.app.current_theme)

        def text(column: Column[Item], cell: Cell) -> Text:
            words = cell[0].rjust(column.width - 1) if column.is_number else cell[0]
            return Text(f" {words}", colours[cell[1]], no_wrap=True, overflow="ellipsis", end="")

        self._table.clear(columns=True)
        for column, heading in zip(columns, rows[0], strict=True):
            self._table.add_column(text(column, heading), width=column.width or left)
        self._table.add_rows(map(text, columns, row, strict=True) for row in rows[1:])
