"""A real experiment: its plan, its log and its analysis."""
