FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def escape_formula(text: str) -> str:
    """Make a spreadsheet show this CSV cell as text, and never run it as a formula."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
