"""The passes study or rewrite a function that has been translated."""
