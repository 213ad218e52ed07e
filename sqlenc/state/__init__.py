"""A checked plan, what a fit leaves behind, and the saved format."""
