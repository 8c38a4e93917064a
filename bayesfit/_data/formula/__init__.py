"""Formulas: from the user's text to a response and a design matrix.

`syntax` cuts the text into factors and `terms` expands its operators. `intent` refuses what is
likely to be a slip. `expressions` computes a factor from the `functions` and `operations` that
work row by row. `coding` lays out the columns, and `design` keeps what the first data taught.

formulaic supplies the tokenizer, the operators' precedence, the splines and the contrasts. It
never sees a column's name, and no part of a formula is handed to Python's `eval`.
"""
