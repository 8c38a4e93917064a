"""From what the user passes to checked arrays.

Start at `Schema.read`, which makes a `Batch` of rows in these steps:

1. `finding` looks each input up, by its column's name or as values.
2. `converting` checks that they line up, and turns each into a `Column` of numbers or labels.
3. `missing` refuses or drops the rows that lack a value.
4. `formula` makes X and y, if there is a formula.
5. `groups` numbers the groups of `by=`.
"""
