"""Elementary functions, reductions and linear algebra."""
