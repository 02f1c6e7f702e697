"""A run as a pull request shows it: annotations, suggestions and a comment."""
