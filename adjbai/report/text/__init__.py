"""What a report and a run say in words."""
