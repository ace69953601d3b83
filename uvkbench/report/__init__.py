"""Rankings, comparisons, tables and the HTML page, all made from loaded results."""
