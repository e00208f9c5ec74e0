"""Each page is a function from the library and a query to a view."""
