"""From a step's rows to the columns that a bridge and its instruments are built on.

Arrays here hold one column of data per array row, shaped (columns, rows).
"""
