"""Apps: charts from a chart group, installed with a member's rights."""
