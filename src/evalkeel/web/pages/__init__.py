"""Each page is a function from the cached results and a query to a view."""
