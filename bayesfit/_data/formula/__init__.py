"""Formulas: from the user's text to a response and a design matrix.

Take `y ~ g * log(x)`, where the column `g` holds the labels a and b. A *factor* is a column or an
expression of columns, here `g` and `log(x)`; unlike R's, it need not be a category. A *term* is a
product of factors, and becomes one or more columns of the design matrix.

    Step  Module       Job                                   In the example
    1     syntax       Cut the text into factors             y, g, log(x)
    2     terms        Expand the operators between them     g, log(x), g:log(x)
          grouping     and split off any such as (1 | g)
    3     intent       Match names to the data's columns,    g and x are found
                       and refuse likely slips
    4     expressions  Compute each factor from the rows     the labels of g; the logs of x
    5     coding       Give each factor its columns          g[T.b]; log(x)
    6     layout       Multiply those out, term by term      g[T.b], log(x), g[T.b]:log(x)

The rest of the library enters through `design.Design`. It runs these steps and remembers what the
first data decided, such as the levels of `g`, so that later data gets the same columns.
`learning` finds the means, knots and the like that it remembers, and `sizes` refuses a design that
would not fit in memory.

Four modules serve step 4. `functions` lists what a formula may call, `values` has the types that
it computes with, `operations` applies operators and functions to those, and `transforms` runs the
functions that learn from the data, such as `center()` and the splines.

formulaic supplies the tokenizer, the operators' precedence, the splines and the contrasts. It
never sees a column's name, and no part of a formula is handed to Python's `eval`. It is imported
inside the functions that use it, so that `import bayesfit` does not load it.
"""
