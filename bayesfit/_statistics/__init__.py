"""What a fit keeps of its rows: sufficient statistics where it can, and else the rows.

The statistics of two sets of rows merge into those of both. That one operation serves `update`,
`merge`, chunks and Dask.
"""
