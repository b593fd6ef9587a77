"""The tables, and their forms as CSV, LaTeX and JSON."""
