"""Fits as JSON files.

`tags` is the format: one table of every tag and field name. `codec` walks a fit or a document by
that table, `file` does the reading and writing, and `checks` refuses what no data could have given.
`upgrade` turns a document of an older format into one of the present format.
"""
