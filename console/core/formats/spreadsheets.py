FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def escape_formula(text: str) -> str:
    """A cell that a spreadsheet shows as text, and never runs."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
