"""Keep a text from becoming a formula in a spreadsheet."""

import re

# A spreadsheet set to semicolons ignores our quotes, and starts a cell at each of these breaks.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[^\S\t\r\n]*"*[-+=@－＋＝＠])')


def escape_formula(text: str | None) -> str:
    return _FORMULA.sub(r"\1'", text or "")
