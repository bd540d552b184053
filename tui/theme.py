"""The two themes. Stylesheets use their variables and no colours of their own."""

from textual.theme import Theme

DARK = Theme(
    name="deck-dark",
    primary="#3fb8af",
    secondary="#6c8ebf",
    accent="#3fb8af",
    warning="#f2b84b",
    error="#ef5f6b",
    success="#5fd38d",
    foreground="#dfe6ee",
    background="#10151c",
    surface="#1a222d",
    panel="#263140",
    variables={
        "block-cursor-foreground": "#10151c",
        "footer-background": "#1a222d",
        "text-muted": "#8d99a8",
    },
)

LIGHT = Theme(
    name="deck-light",
    primary="#0b7a75",
    secondary="#3d5f94",
    accent="#0b7a75",
    warning="#b36b00",
    error="#c22f3d",
    success="#1d8348",
    foreground="#1c2530",
    background="#fafbfc",
    surface="#eceff3",
    panel="#d9dfe7",
    dark=False,
    variables={
        "block-cursor-foreground": "#fafbfc",
        "footer-background": "#eceff3",
        "text-muted": "#5c6875",
    },
)
