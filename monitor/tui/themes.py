"""The colours, dark and light. The stylesheet and the charts both take theirs from here."""

from dataclasses import replace

from textual.theme import Theme

DARK = Theme(
    name="visitmon-dark",
    dark=True,
    background="#0d1220",
    surface="#0d1220",
    panel="#1a2238",
    foreground="#dde4f5",
    primary="#5ad1f0",
    secondary="#a78bfa",
    accent="#f8c66d",
    success="#5fdba0",
    warning="#ffab5e",
    error="#ff6b86",
    # The last three are of the expected band, the forecast's band, and bars.
    variables={"muted": "#8b97b8", "rule": "#2f3b5c", "band": "#1f3a63", "coming": "#322f54", "spark": "#3b8fb0"},
)
LIGHT = Theme(
    name="visitmon-light",
    dark=False,
    background="#fcfcfe",
    surface="#fcfcfe",
    panel="#e8ecf6",
    foreground="#1c2540",
    primary="#0a62b0",
    secondary="#6d45d0",
    accent="#9a6200",
    success="#0d7a4c",
    warning="#b85200",
    error="#c81e48",
    variables={"muted": "#5c6888", "rule": "#c3cbe0", "band": "#bcd9f7", "coming": "#dad0f3", "spark": "#6fa6d8"},
)


def _on_greys(theme: Theme, background: str, panel: str, foreground: str, **variables: str) -> Theme:
    return replace(
        theme,
        name=f"{theme.name}-256",
        background=background,
        surface=background,
        panel=panel,
        foreground=foreground,
        variables=theme.variables | variables,
    )


# A terminal of 256 colours, as is usual over ssh, has fine steps of grey but turns faint tints into loud ones.
DARK_256 = _on_greys(
    DARK, "#121212", "#262626", "#e4e4e4", muted="#949494", rule="#444444", band="#444444", coming="#303030"
)
LIGHT_256 = _on_greys(
    LIGHT, "#ffffff", "#e4e4e4", "#262626", muted="#626262", rule="#c6c6c6", band="#d0d0d0", coming="#e4e4e4"
)


def colours_of(theme: Theme) -> dict[str, str]:
    """By the names that the stylesheet uses."""
    return {**vars(theme), **theme.variables}
