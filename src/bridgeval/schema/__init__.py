"""The roles of a log's columns, and the arrays that one step's rows become."""
